"""The clerk's 1,200 rows."""

from tests.support.sheets import workbook

HEADER = ["Reference", "Supplier", "Amount ", "Issued", "Cost centre"]
ALREADY_PROCESSED = range(2)  # By the developer.
REPEATED = (100, 200, 300)
MISTYPED = range(400, 407)
NO_COST_CENTRE, BLOCKED, TOO_MUCH = range(700, 731), range(800, 806), range(900, 903)
URGENT = 1150


def reference(number):
    return f"INV-{number - (number in REPEATED):04}"


def rows(mended=True):
    return [
        [
            reference(number),
            "Blocked Ltd" if number in BLOCKED else "Muñoz & Hijos",
            "n/a" if number in MISTYPED and not mended else number + (20_000.5 if number in TOO_MUCH else 10.5),
            "03/04/2027",
            "" if number in NO_COST_CENTRE else "0042",
        ]
        for number in range(1200)
    ]


def as_workbook(mended):
    content = workbook(Invoices=[HEADER, *rows(mended), *[[" "] * len(HEADER)] * 20])
    return {"name": "April.xlsx", "mimeType": "application/octet-stream", "buffer": content}


def as_windows_csv():
    lines = [";".join(str(cell).replace(".", ",") for cell in row) + "\r\n" for row in [HEADER, *rows()]]
    return {"name": "April.csv", "mimeType": "text/csv", "buffer": "".join(lines).encode("cp1252")}
