// Small behaviours, each asked for by a data- attribute.
import { toast } from "./requests.js";

function on(type, selector, act) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });
}

on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
// A fragment loaded with hx-target="#modal" opens as a dialog.
on("htmx:afterSwap", "#modal", (modal, { detail }) => {
  if (!modal.open && !detail.xhr.getResponseHeader("Relevo-Problem")) modal.showModal();
});

on("click", "[data-copy]", async (button) => {
  const source = button.previousElementSibling;
  // Browsers give the clipboard only to HTTPS and localhost.
  if (!navigator.clipboard) return getSelection().selectAllChildren(source);
  await navigator.clipboard.writeText(source.textContent);
  toast("Copied.");
});

on("click", "[data-switch-theme]", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
});

on("change", "[data-submit-on-change]", (control) => (control.form ?? control).requestSubmit());
on("change", "[data-enables]", (box) => (box.closest(".optional").querySelector("fieldset").disabled = !box.checked));

// <fieldset data-when="kind=daily weekly"> is shown and sent only while the field `kind` has one of those values.
function followChoices() {
  for (const fieldset of document.querySelectorAll("fieldset[data-when]")) {
    const [name, values] = fieldset.dataset.when.split("=");
    fieldset.disabled = !values.split(" ").includes(fieldset.form.elements[name].value);
  }
}
document.addEventListener("input", followChoices, true);
document.addEventListener("change", followChoices, true);
document.addEventListener("htmx:load", followChoices);
followChoices();

// <button data-add-row="ID"> repeats <template id="ID">, with ROW in its names replaced by a new number.
let rowNumber = 1000;
on("click", "[data-add-row]", (button) => {
  const template = document.getElementById(button.dataset.addRow);
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll(".ROW.", `.${rowNumber++}.`));
  htmx.process(template.previousElementSibling);
  template.previousElementSibling.querySelector("input, select")?.focus();
});
on("click", "[data-remove-row]", (button) => {
  const { form } = button;
  button.closest("[data-row]").remove();
  form.dispatchEvent(new Event("change", { bubbles: true }));
});

// Rows are ticked with data-select. data-needs-selection is enabled, and data-selected counts, as they are.
on("change", "[data-select], [data-select-all]", (box) => {
  const boxes = [...document.querySelectorAll("[data-select]")];
  if (box.matches("[data-select-all]")) boxes.forEach((each) => (each.checked = box.checked));
  const count = boxes.filter((each) => each.checked).length;
  document.querySelectorAll("[data-needs-selection]").forEach((each) => (each.disabled = !count));
  document.querySelectorAll("[data-selected]").forEach((each) => (each.textContent = count));
});
