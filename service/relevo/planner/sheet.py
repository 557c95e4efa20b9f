"""A4 landscape pages that are filled from the top. It imports reportlab, so import it only to make a PDF."""

from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files
from io import BytesIO

from reportlab.lib.pagesizes import A4, landscape  # type: ignore[import-untyped]
from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth  # type: ignore[import-untyped]
from reportlab.pdfbase.ttfonts import TTFont  # type: ignore[import-untyped]
from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

FONT = "DejaVuSans"  # The built-in fonts lose most letters beyond Latin-1.
PAGE_WIDTH, PAGE_HEIGHT = landscape(A4)
LEFT, TOP, BOTTOM = 36.0, 36.0, PAGE_HEIGHT - 44
WIDTH: float = PAGE_WIDTH - 2 * LEFT
INK, MUTED, LINE = "#1a1f2b", "#5a6374", "#e2e5ea"
SIZE, LEADING = 8.0, 10.5


@cache
def _load_font() -> None:
    registerFont(TTFont(FONT, BytesIO(files("relevo").joinpath("static/vendor/dejavu/DejaVuSans.ttf").read_bytes())))


def width_of(text: str, size: float = SIZE) -> float:
    return float(stringWidth(text, FONT, size))


@lru_cache(maxsize=2_048)
def wrapped(text: str, width: float) -> tuple[str, ...]:
    """Breaks at spaces, and inside a word that is longer than a line."""
    lines = [""]
    for letter in " ".join(text.split()):
        lines[-1] += letter
        if width_of(lines[-1]) > width:
            head, space, tail = lines[-1].rpartition(" ")
            lines[-1:] = [head, tail] if space else [tail[:-1], letter]
    return tuple(lines)


class Sheet:
    """Heights are measured down from the page's top edge."""

    def __init__(self, title: str) -> None:
        _load_font()
        self._title, self._file = title, BytesIO()
        self._canvas = Canvas(self._file, pagesize=(PAGE_WIDTH, PAGE_HEIGHT), initialFontName=FONT, lang="en")
        self._canvas.setTitle(title)
        self.y = TOP

    def make_room(self, height: float, head: Callable[[], None] | None = None) -> None:
        """Turns the page if need be, and then repeats a table's head."""
        if self.y + height > BOTTOM:
            self._end_page()
            if head:
                head()

    def text(self, x: float, y: float, text: str, size: float = SIZE, colour: str = INK) -> None:
        self._canvas.setFont(FONT, size)
        self._canvas.setFillColor(colour)
        self._canvas.drawString(x, PAGE_HEIGHT - y - size, text)

    def lines(self, x: float, y: float, lines: tuple[str, ...], colour: str = INK) -> None:
        for nth, line in enumerate(lines):
            self.text(x, y + nth * LEADING, line, colour=colour)

    def heading(self, text: str, then: float) -> None:
        """`then` is the height of what must stay on the page with it."""
        self.make_room(34 + then)
        self.text(LEFT, self.y + 14, text, 11)
        self.y += 34

    def paragraph(self, text: str) -> None:
        lines = wrapped(text, WIDTH)
        self.make_room(len(lines) * LEADING + 3)
        self.lines(LEFT, self.y + 3, lines, MUTED)
        self.y += len(lines) * LEADING + 3

    def fill(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self._canvas.setFillColor(colour)
        self._canvas.rect(x, PAGE_HEIGHT - y - height, width, height, stroke=0, fill=1)

    def outline(self, x: float, y: float, width: float, height: float, colour: str, dashed: bool) -> None:
        self._canvas.setStrokeColor(colour)
        self._canvas.setDash([2, 1.5] if dashed else [])
        self._canvas.rect(x, PAGE_HEIGHT - y - height, width, height)

    def end_row(self, height: float) -> None:
        self.y += height
        self.fill(LEFT, self.y, WIDTH, 0.5, LINE)

    def finish(self) -> bytes:
        self._end_page()
        self._canvas.save()
        return self._file.getvalue()

    def _end_page(self) -> None:
        self.text(LEFT, BOTTOM + 14, f"{self._title} · Page {self._canvas.getPageNumber()}", 7, MUTED)
        self._canvas.showPage()
        self.y = TOP
