// Elements with an id and data-live are refreshed from the page's own address, but never under someone's hands.
import { csrfHeaders } from "./requests.js";

const EVERY_MS = 3000;
const state = document.getElementById("live-state");
const shown = new Map();

function say(text, tone) {
  Object.assign(state, { textContent: text, className: tone, hidden: !text });
}

function inUse(region) {
  const selection = getSelection();
  return (
    region.querySelector("[data-select]:checked, dialog[open], :focus-visible, .htmx-request") ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

async function refresh() {
  const regions = [...document.querySelectorAll("[data-live][id]")];
  if (!regions.length || document.hidden || document.querySelector("dialog[open]")) return;
  let fresh;
  try {
    const reply = await fetch(location.href, { headers: csrfHeaders });
    if (reply.status === 401) return say("You are signed out. Reload the page to sign in.", "warn");
    if (!reply.ok || reply.headers.has("Relevo-Problem")) throw new Error(reply.statusText);
    fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    return say("Updates are not getting through. Still trying.", "bad");
  }
  say(document.querySelector("[data-live] [data-select]:checked") ? "Updates are paused while rows are selected." : "", "plain");
  for (const region of regions) {
    const next = fresh.getElementById(region.id);
    if (!next || shown.get(region.id) === next.outerHTML || inUse(region)) continue;
    shown.set(region.id, next.outerHTML);
    const folds = [...region.querySelectorAll("details")].map((each) => each.open);
    next.querySelectorAll("details").forEach((each, nth) => (each.open = folds[nth] ?? each.open));
    const scrolled = [...region.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
    region.replaceWith(next);
    next.querySelectorAll(".scroll").forEach((each, nth) => (each.scrollLeft = scrolled[nth] ?? 0));
    htmx.process(next);
    htmx.trigger(next, "htmx:load", { elt: next });
  }
}

(function again() {
  setTimeout(() => refresh().finally(again), EVERY_MS);
})();
