// The demo prints a link that ends in #name:password. It works only on this machine, so no other site's link
// can sign a visitor in to a real service as somebody else.
const [name, password] = location.hash.slice(1).split(":");
if (password && location.hostname === "127.0.0.1") {
  history.replaceState(null, "", location.pathname);
  addEventListener("load", () => {
    const form = document.querySelector("main form");
    form.elements.name.value = name;
    form.elements["password:exact"].value = password;
    form.requestSubmit();
  });
}
