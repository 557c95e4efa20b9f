// A working day means nothing without a calendar, so choosing one opens the calendar's fields.
document.addEventListener("input", ({ target }) => {
  const calendar = target.form?.elements.calendar_choice;
  if (!target.name?.endsWith(".what") || target.value !== "working_day" || calendar.value !== "none") return;
  calendar.value = "own";
  calendar.closest("details").open = true;
});

// A browser cannot point at an invalid field inside a closed fold.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

document.addEventListener("click", ({ target }) =>
  target.closest("[data-add-row]")?.dispatchEvent(new Event("change", { bubbles: true })),
);
