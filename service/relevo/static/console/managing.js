// Behaviours of the forms that configure queues and the service.
import { csrfHeaders, toast } from "./requests.js";

function confirmFirst(form, question, label) {
  question ? form.setAttribute("hx-confirm", question) : form.removeAttribute("hx-confirm");
  form.dataset.confirmLabel = label;
}

function warnOfRename(input) {
  const warning = document.getElementById("rename-warning");
  warning.hidden = input.value.trim().toLowerCase() === input.defaultValue.toLowerCase();
  confirmFirst(input.form, !warning.hidden && `Rename the queue? ${warning.textContent}`, "Rename");
}

function listChanges(form) {
  const changed = [...form.querySelectorAll("[type=checkbox]")].filter((box) => box.checked !== box.defaultChecked);
  const sentence = (start, ticked) => {
    const names = changed.filter((box) => box.checked === ticked).map((box) => box.value);
    return names.length ? `${start}: ${names.join(", ")}.` : "";
  };
  const text = `${sentence("Links to add", true)} ${sentence("Links to remove", false)}`.trim();
  Object.assign(form.querySelector("[data-changes]"), { textContent: text, hidden: !text });
  confirmFirst(form, text, "Confirm");
}

async function readInto(input) {
  const [file] = input.files;
  if (!file) return;
  try {
    document.getElementById(input.dataset.into).value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    toast(`${file.name} is not UTF-8 text. Save it as UTF-8, then choose it again.`, "bad");
  }
  input.value = "";
}

async function suggestValues(input) {
  const key = input.closest("[data-row]").querySelector("[list=known-keys]").value;
  input.list.replaceChildren();
  const reply = await fetch(`/property-values?${new URLSearchParams({ key })}`, { headers: csrfHeaders });
  if (reply.ok && !reply.headers.has("Relevo-Problem")) input.list.replaceChildren(...(await reply.json()).map((value) => new Option(value)));
}

document.addEventListener("input", ({ target }) => target.matches("[data-renames]") && warnOfRename(target));
document.addEventListener("focusin", ({ target }) => target.matches("[list=known-values]") && suggestValues(target));
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-into]")) readInto(target);
  else if (target.matches("[data-lists-changes] [type=checkbox]")) listChanges(target.form);
});

// A form's answer, such as a new token, takes the place of its dialog. Closing that shows the page with what was made.
const modal = document.getElementById("modal");
modal.addEventListener("htmx:afterSwap", () => document.querySelector("dialog[open]:not(#modal)")?.close());
modal.addEventListener("close", () => {
  if (!modal.querySelector("[data-reload-on-close]")) return;
  modal.replaceChildren();
  location.reload();
});
