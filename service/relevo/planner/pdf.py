"""The planner as a PDF: the heat map, the day's chart and the table of collisions."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from relevo.planner.gantt import NEAR, OVERLAP, Gantt, lay_out_day, schedules_of_the_day, service_label, times_label
from relevo.planner.heat_map import lay_out_weeks
from relevo.planner.model import Plan
from relevo.planner.sheet import INK, LEADING, LEFT, LINE, MUTED, WIDTH, Sheet, width_of, wrapped
from relevo.planner.views import Plans

_HEAT = ("#f6f7f9", "#eaeefe", "#d8dffc", "#c2cdf9", "#aab9f5")
_NAMES_WIDTH = 160
_ROW_HEIGHT = 26
_COLUMNS = {"Day": 90, "Time": 95, "Kind": 55, "Service": 150, "Schedule": 190, "Collides with": 190}


def draw_pdf(plans: Plans, now: datetime) -> bytes:
    view = plans.view
    title = f"Relevo planner: {view.title}"
    sheet = Sheet(title)
    sheet.text(LEFT, sheet.y, title, 16)
    sheet.y += 22
    sheet.paragraph(
        f"{view.view.capitalize()} view · Times in {view.timezone} · Lengths from the last {view.history_days} days · "
        f"Margin of {view.margin_minutes} minutes · Made on {now:%Y-%m-%d at %H:%M}"
    )
    if view.view != "day":
        _heat_map(sheet, plans.period)
    sheet.heading(view.day_title, then=3 * _ROW_HEIGHT)
    _chart(sheet, lay_out_day(plans.day, schedules_of_the_day(plans.day)))
    sheet.heading(f"Collisions: {len(plans.period.collisions):,}", then=40)
    _collisions(sheet, plans.period)
    for caution in plans.limits + plans.cautions:
        sheet.paragraph(caution)
    return sheet.finish()


def _heat_map(sheet: Sheet, plan: Plan) -> None:
    sheet.heading("Planned hours", then=0)
    for week in lay_out_weeks(plan):
        for weekday, cell in enumerate(week):
            if cell:
                x = LEFT + weekday * WIDTH / 7
                sheet.fill(x, sheet.y, WIDTH / 7 - 2, 30, _HEAT[cell.level])
                sheet.text(x + 4, sheet.y + 3, f"{cell.date:%a} {cell.date.day}")
                sheet.text(x + WIDTH / 7 - 6 - width_of(cell.planned, 10), sheet.y + 2, cell.planned, 10)
                marks = [f"▲ {cell.overlaps:,} overlap{'s' * (cell.overlaps > 1)}"] * bool(cell.overlaps)
                marks += [f"△ {cell.near:,} near"] * bool(cell.near)
                sheet.text(x + 4, sheet.y + 18, "  ".join(marks), 7, "#8f1620" if cell.overlaps else INK)
        sheet.y += 32


def _chart(sheet: Sheet, chart: Gantt) -> None:
    left, width = LEFT + _NAMES_WIDTH, WIDTH - _NAMES_WIDTH

    def head() -> None:
        for place, hour in chart.hours:
            sheet.text(left + place * width + 2, sheet.y, hour, 7, MUTED)
        sheet.end_row(11)

    head()
    for row in [*chart.rows, chart.gaps]:
        name = wrapped(row.name, _NAMES_WIDTH - 8)
        height = _ROW_HEIGHT + (len(name) - 1) * LEADING
        sheet.make_room(height + 32 * (row is chart.gaps), head)  # The legend stays with the last row.
        sheet.lines(LEFT, sheet.y + 3, name)
        sheet.text(LEFT, sheet.y + height - 12, row.note, 6.5, MUTED)
        for place, _ in chart.hours:
            sheet.fill(left + place * width, sheet.y, 0.4, height, LINE)
        for box in row.boxes + row.marks:
            draw = partial(sheet.outline, dashed=box.colour == NEAR) if box.colour in (NEAR, OVERLAP) else sheet.fill
            top = sheet.y + box.top * _ROW_HEIGHT
            draw(left + box.left * width, top, box.width * width, box.height * _ROW_HEIGHT, box.colour)
        sheet.end_row(height)
    _legend(sheet, [*chart.legend, ("Overlap", OVERLAP), ("Near", NEAR)])
    sheet.paragraph("A short run is drawn an hour wide where there is room; the line under it is its true length.")


def _legend(sheet: Sheet, entries: list[tuple[str, str]]) -> None:
    x = LEFT + WIDTH
    sheet.y -= 6
    for meaning, colour in entries:
        if x + width_of(meaning) + 24 > LEFT + WIDTH:
            x, sheet.y = LEFT, sheet.y + 12
            sheet.make_room(12)
        draw = partial(sheet.outline, dashed=colour == NEAR) if colour in (NEAR, OVERLAP) else sheet.fill
        draw(x, sheet.y + 1.5, 7, 7, colour)
        sheet.text(x + 11, sheet.y, meaning)
        x += width_of(meaning) + 24
    sheet.y += 12


def _collisions(sheet: Sheet, plan: Plan) -> None:
    def row(texts: list[str], colour: str = INK) -> None:
        cells = [wrapped(text, width - 8) for text, width in zip(texts, _COLUMNS.values(), strict=True)]
        height, x = max(map(len, cells)) * LEADING + 6, LEFT
        sheet.make_room(height, head)
        for lines, width in zip(cells, _COLUMNS.values(), strict=True):
            sheet.lines(x, sheet.y + 3, lines, colour)
            x += width
        sheet.end_row(height)

    def head() -> None:
        row(list(_COLUMNS), MUTED)

    if not plan.collisions:
        sheet.paragraph("None among the schedules that could be checked.")
        return
    head()
    zone = ZoneInfo(plan.timezone)
    for each in plan.collisions:
        when = [f"{each.from_.astimezone(zone):%a %d %b %Y}", times_label(each, plan.timezone)]
        row([*when, "Near" if each.near else "Overlap", service_label(each), *each.schedules])
