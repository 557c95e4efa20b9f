// Shows each <time data-style> in the viewer's zone.
const format = (options) => new Intl.DateTimeFormat("en-GB", options);
const clock = { hour: "2-digit", minute: "2-digit" };
const formats = {
  clock: format(clock),
  thisYear: format({ weekday: "short", day: "numeric", month: "short", ...clock }),
  otherYear: format({ day: "numeric", month: "short", year: "numeric", ...clock }),
  full: format({ dateStyle: "full", timeStyle: "long" }),
  seconds: format({ day: "numeric", month: "short", ...clock, second: "2-digit" }),
};
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

function relative(instant) {
  const seconds = (instant - Date.now()) / 1000;
  if (Math.abs(seconds) < 3) return "just now";
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size * 1.5);
  const amount = `${Math.round(Math.abs(seconds) / size)} ${unit}`;
  return seconds < 0 ? `${amount} ago` : `in ${amount}`;
}

function show() {
  for (const time of document.querySelectorAll("time[data-style]")) {
    const instant = new Date(time.dateTime);
    const dated = instant.getFullYear() === new Date().getFullYear() ? formats.thisYear : formats.otherYear;
    const { style } = time.dataset;
    const text = style === "relative" ? relative(instant) : (formats[style] ?? dated).format(instant);
    if (time.textContent !== text) Object.assign(time, { textContent: text, title: formats.full.format(instant) });
  }
}

show();
document.addEventListener("htmx:load", show);
setInterval(show, 5000);
