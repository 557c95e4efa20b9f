// The upload page. The file stays here, and is sent as the body of each step: preview, invalid rows, submit.
import { csrfHeaders, showProblem } from "./requests.js";

const form = document.getElementById("upload");
const [preview, sending, drop] = ["#preview", "#sending", ".drop"].map((selector) => document.querySelector(selector));
let file, request, isSubmitting;

function showProgress(text, share) {
  sending.hidden = !text;
  preview.inert = Boolean(text);
  sending.querySelector("p").textContent = text;
  const bar = sending.querySelector("progress");
  share < 1 ? (bar.value = share) : bar.removeAttribute("value");
}

// Gives the reply, or nothing once a failure is shown. A newer step replaces one that is on its way.
async function send(step, working, submitter) {
  const query = new URLSearchParams(new FormData(form, submitter));
  query.set("filename", file.name);
  request?.abort();
  form.querySelectorAll("[data-problem]").forEach((each) => each.remove());
  const xhr = (request = new XMLHttpRequest()); // fetch() tells nothing of an upload's progress.
  xhr.open("POST", `${form.dataset.url}${step}?${query}`);
  xhr.responseType = "blob";
  Object.entries(csrfHeaders).forEach(([name, value]) => xhr.setRequestHeader(name, value));
  xhr.upload.onprogress = ({ loaded, total }) => showProgress(loaded < total ? "Sending the file…" : working, loaded / total);
  showProgress("Sending the file…", 0);
  await new Promise((resolve) => Object.assign(xhr, { onloadend: resolve }).send(file));
  if (xhr !== request) return;
  showProgress("");
  if (xhr.getResponseHeader("Relevo-Problem")) return showProblem(form, JSON.parse(await xhr.response.text()));
  if (xhr.status === 200) return xhr;
  const detail = xhr.status
    ? `The service answered ${xhr.status}. It is safe to try again.`
    : "The file could not be sent. If you have changed it, choose it again. Otherwise it is safe to try again.";
  showProblem(form, { detail });
}

async function show(reply) {
  if (!reply) return;
  preview.innerHTML = await reply.response.text();
  htmx.trigger(preview, "htmx:load", { elt: preview });
  preview.focus({ preventScroll: true });
}

const reread = async (submitter) => show(await send("/preview", "Checking the rows…", submitter));

function choose(chosen) {
  if (!chosen || isSubmitting) return;
  file = chosen;
  preview.replaceChildren(); // Answers about one file say nothing of the next.
  drop.classList.add("filled");
  document.getElementById("file-name").textContent = file.name;
  document.getElementById("file-hint").textContent = "Drop or choose another to replace it";
  if (file.size <= form.dataset.maxBytes) return reread();
  request?.abort();
  showProblem(form, { detail: "The file is over the limit of 1 GiB; split it into smaller files." });
}

async function submit() {
  isSubmitting = true;
  const reply = await send("", "Adding the items…");
  const batch = reply?.getResponseHeader("HX-Redirect");
  if (batch) {
    sessionStorage.notice = decodeURIComponent(reply.getResponseHeader("Relevo-Notice"));
    return location.assign(batch);
  }
  isSubmitting = false;
  await show(reply);
}

async function downloadRejected() {
  const reply = await send("/rejected", "Gathering the invalid rows…");
  if (!reply) return;
  const download = decodeURIComponent(reply.getResponseHeader("Content-Disposition").split("''")[1]);
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(reply.response), download }).click();
}

if (form) {
  form.addEventListener("change", ({ target }) => {
    if (target.closest("[data-rereads]")) reread();
    if (target.type !== "file") return;
    choose(target.files[0]);
    target.value = ""; // So that choosing the same file again, mended, counts as a change.
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!isSubmitting) event.submitter?.dataset.step === "submit" ? submit() : reread(event.submitter);
  });
  form.addEventListener("click", ({ target }) => target.closest("[data-download-rejected]") && downloadRejected());
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      drop.classList.toggle("over", type === "dragover");
      if (type === "drop") choose(event.dataTransfer.files[0]);
    });
  }
}
