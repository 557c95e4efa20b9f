// Requests that change things: the CSRF header, confirmation, one request at a time, and how answers are shown.
export const csrfHeaders = { "Relevo-CSRF": document.querySelector("meta[name=csrf-token]").content };

export function toast(text, tone = "good") {
  const message = Object.assign(document.createElement("p"), { className: tone, textContent: text });
  document.getElementById("toasts").append(message);
  setTimeout(() => message.remove(), tone === "good" ? 5000 : 10000);
}

const pathOf = (name) => name.replace(/:.*/, "").replace("[]", "");

function fieldNamed(form, field) {
  const controls = [...form.elements].filter((each) => each.name && each.type !== "hidden" && !each.matches(":disabled"));
  for (let path = field.replace(/\[(\d+)\]/g, ".$1"); path; path = path.replace(/\.?[^.]*$/, "")) {
    const found = controls.find((each) => (each.dataset.field ?? pathOf(each.name)) === path);
    if (found) return found;
  }
  return controls.find((each) => pathOf(each.name).startsWith(`${field}.`));
}

function clearProblems(form) {
  form.querySelectorAll("[data-problem]").forEach((each) => each.remove());
  form.querySelectorAll("[aria-invalid]").forEach((each) => each.removeAttribute("aria-invalid"));
}

// Beside the field that the problem names, else at the top of the form. What was typed is never touched.
export function showProblem(source, problem) {
  const text = problem.detail.replaceAll("`", "");
  const form = source.closest("form");
  if (!form) return toast(text, "bad");
  clearProblems(form);
  const control = problem.field && fieldNamed(form, problem.field);
  const message = Object.assign(document.createElement("p"), { textContent: text, role: "alert" });
  message.dataset.problem = "";
  if (control) {
    const label = control.labels?.[0]?.querySelector("span")?.textContent;
    if (label && text.startsWith(`${problem.field} `)) message.textContent = label + text.slice(problem.field.length);
    message.className = "field-error";
    (control.closest(".field") ?? control.parentElement).append(message);
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
    control.focus();
  } else {
    message.className = "notice bad";
    const buttons = [...form.querySelectorAll(".actions")].at(-1);
    buttons ? buttons.before(message) : form.append(message);
    message.scrollIntoView({ block: "nearest" });
  }
}

document.addEventListener("htmx:configRequest", ({ detail }) => Object.assign(detail.headers, csrfHeaders));

// A second click while a change is on its way, or while the next page loads, does nothing.
const pending = new WeakSet();
document.addEventListener("htmx:confirm", (event) => {
  const { elt, verb, question, issueRequest } = event.detail;
  if (verb !== "get" && pending.has(elt)) return event.preventDefault();
  if (!question) return;
  event.preventDefault();
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = elt.dataset.confirmLabel ?? "Yes";
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && issueRequest(true);
  dialog.showModal();
});
document.addEventListener("htmx:beforeRequest", ({ detail: { elt } }) => {
  if (!elt.matches("form, button")) return;
  pending.add(elt);
  if (elt.matches("form")) clearProblems(elt);
});
document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
  const notice = xhr.getResponseHeader("Relevo-Notice");
  if (notice) sessionStorage.notice = decodeURIComponent(notice);
});
document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr } }) => {
  if (xhr.getResponseHeader("Relevo-Notice") === null) pending.delete(elt);
  const problem = xhr.getResponseHeader("Relevo-Problem");
  if (problem) showProblem(elt, JSON.parse(xhr.responseText));
  else if (xhr.status >= 400) showProblem(elt, { detail: `The service answered ${xhr.status}. Try again.` });
});
document.addEventListener("htmx:sendError", ({ detail: { elt } }) =>
  showProblem(elt, { detail: "Relevo could not be reached. What you typed is still here; try again." }),
);

if (sessionStorage.notice) toast(sessionStorage.notice);
sessionStorage.removeItem("notice");
