"""Makes files to upload, and reads those that come back."""

import csv
import io
import zipfile
from datetime import date

import xlsxwriter
from python_calamine import CalamineWorkbook


async def send(api, content, queue="q", status=200, headers=None, **options):
    reply = await api.post(f"/queues/{queue}/uploads", content=content, params=options, headers=headers)
    assert reply.status_code == status, reply.text
    return reply.json()


async def preview(api, content, **options):
    """The rows as they would be stored; none may be rejected."""
    report = await send(api, content, dry_run=True, **options)
    assert report["problems"] == []
    return report["preview"]


async def data_of(api, content, **options):
    return [row["data"] for row in await preview(api, content, **options)]


async def fetch(api, path, **query):
    return rows_of(await api.get(path, params=query))


def rows_of(reply, delimiter=","):
    assert reply.status_code == 200, reply.text
    if reply.content.startswith(b"PK"):
        return (
            CalamineWorkbook.from_filelike(io.BytesIO(reply.content))
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
    return list(csv.reader(io.StringIO(reply.content.decode("utf-8-sig"), newline=""), delimiter=delimiter))


def workbook(**sheets):
    """Each sheet is a list of rows, or a function that fills it."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        day = book.add_format({"num_format": "dd/mm/yyyy"})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if callable(rows):
                rows(sheet, day)
                continue
            for number, row in enumerate(rows):
                for place, value in enumerate(row):
                    sheet.write(number, place, value, day if isinstance(value, date) else None)
    return file.getvalue()


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def rewritten(content, part, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    return zipped(parts | {part: parts[part].replace(old, new)})


def ods(rows):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Hoja1">{rows}</table:table></office:spreadsheet></office:body>'
            "</office:document-content>",
        }
    )


def ods_row(text, rows=1, columns=1):
    cell = f'table:number-columns-repeated="{columns}" office:value-type="string"><text:p>{text}</text:p>'
    return f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell {cell}</table:table-cell></table:table-row>'  # noqa: E501
