"""Files as people really save them."""

import io
import json
from datetime import date, datetime

import openpyxl
import pytest

from tests.support.sheets import data_of, ods, ods_row, preview, rewritten, send, workbook

CLEAN = 'Reference,Name,Note\nF-1,Peña,"a, ""b"";c"\nF-2,Müller €,\n'
SAVED_AGAIN = {
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": 'REFERENCE;Name;Note\nF-1;Peña;"a, ""b"";c"\nF-2;Müller €;',
    "tabs": 'reference\tName\tNote\nF-1\tPeña\ta, "b";c\nF-2\tMüller €\t\n',
    "a sep line": 'sep=|\nReference|Name|Note\nF-1|Peña|a, "b";c\nF-2|Müller €\n',
    "a title": f"Invoices, March\n\n{CLEAN}",
    "labels above": f"Client:,ACME,March\nExported:,2027-03-04\n,,\n{CLEAN}",
    "Ctrl-Z at the end": f"{CLEAN}\x1a",
    "empty rows and columns": ',,,,\n,Reference,Name,Note,\n,F-1,Peña,"a, ""b"";c",\n\n,F-2,Müller €,,\n,,,,\n',
    "spaces": 'Reference , Name\xa0, Note\n F-1 , Peña , "a, ""b"";c" \nF-2, Müller € , \n',
    "a workbook": workbook(
        Blank=[],
        Notes=[["Read me"], ["Fill in one row for each invoice."]],
        Codes=[["code", "name"], [1, "a"]],
        Data=[
            [],
            ["", "Title"],
            ["", "Reference", "Name ", "Note"],
            ["", "F-1", "Peña", 'a, "b";c'],
            ["", "F-2", "Müller €"],
        ],
    ),
}


async def typed_queue(admin):
    formats = {name: {"type": "string", "format": name} for name in ("date", "date-time")}
    fields = {"integer": {"type": ["integer", "null"]}, "number": {"$ref": "#/$defs/n"}, "boolean": {"type": "boolean"}}
    schema = {"properties": fields | formats | {"list": {"type": "array"}}, "$defs": {"n": {"type": "number"}}}
    await admin.queue(schemas={"data": schema})


def column(header, *cells):
    return f"{header}\tother\n" + "".join(f"{cell}\tx\n" for cell in cells)


async def test_a_file_saved_in_any_way_gives_the_same_items(admin):
    await admin.queue()
    expected = [("F-1", {"Name": "Peña", "Note": 'a, "b";c'}), ("F-2", {"Name": "Müller €", "Note": ""})]
    for name, content in SAVED_AGAIN.items():
        assert [(row["reference"], row["data"]) for row in await preview(admin, content)] == expected, name
    report = await send(admin, SAVED_AGAIN["a workbook"])
    assert (report["detected"]["sheet"], report["detected"]["header_row"]) == ("Data", 3)
    reply = await admin.post("/queues/q/uploads", files={"file": ("march.csv", CLEAN.encode())})
    assert (await admin.ok("GET", f"/batches/{reply.json()['batch_id']}"))["filename"] == "march.csv"


async def test_cells_are_text_as_typed(admin):
    await admin.queue()
    assert await data_of(admin, "Reference;Importe\nF-1;12,50") == [{"Importe": "12,50"}]
    assert await data_of(admin, "matricula\nAB123\nCD456") == [{"matricula": "AB123"}, {"matricula": "CD456"}]
    assert await data_of(admin, "Importe\n12,50\n3,20") == [{"Importe": "12,50"}, {"Importe": "3,20"}]
    assert await data_of(admin, "Invoices, March\n\nSum, EUR;id\n1,5;7") == [{"Sum, EUR": "1,5", "id": "7"}]
    assert await data_of(admin, "Report\na,b,c\n1,,") == [{"a": "1", "b": "", "c": ""}]
    assert await data_of(admin, "nº;id\n3.5;Ñ\n3.5;Ñ") == [{"nº": "3.5", "id": "Ñ"}] * 2
    assert await data_of(admin, "a\nJosé".encode("cp1252")) == [{"a": "José"}]
    assert await data_of(admin, "Exported:,2027-03-04\n\na,b\nx,1") == [{"a": "x", "b": "1"}]
    for header in ("a,b", "a:,b:", "a,2027"):
        assert len(await data_of(admin, f"{header}\nx,x\n\ny,y\nz,z")) == 3
    assert await data_of(admin, "a,2027\nx,1") == [{"a": "x", "2027": "1"}]
    (row,) = await preview(admin, "Reference,Country,Account\n00731,NA,12345678901234567890")
    assert (row["reference"], row["data"]) == ("00731", {"Country": "NA", "Account": "12345678901234567890"})
    assert await data_of(admin, ods(ods_row("city") + ods_row("León", rows=2))) == [{"city": "León"}] * 2

    def fill(sheet, day):
        sheet.write_row(0, 0, list("abcdef"))
        sheet.write(1, 0, 46450, day)
        sheet.write_row(1, 1, [3695, 0.1 + 0.2, True])
        sheet.write(1, 4, datetime(2027, 3, 4, 16, 30), day)  # noqa: DTZ001
        sheet.write_formula(1, 5, "=NA()", None, "#N/A")

    (data,) = await data_of(admin, workbook(Sheet=fill), timezone="Pacific/Apia")
    assert list(data.values()) == ["2027-03-04", "3695", "0.3", "TRUE", "2027-03-04 16:30:00", "#N/A"]


async def test_a_code_keeps_the_zeros_that_its_format_shows(admin):
    await admin.queue()
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["AB2"] = "code"
    cells = [(731, "00000"), (1234567, "00000"), (21341234, "00000\\-0000"), (7, "0.00"), ("7", "000"), (7, "General")]
    for row, (value, form) in enumerate(cells, 3):
        book.active.cell(row, 28, value).number_format = form
    book.save(file)
    codes = [data["code"] for data in await data_of(admin, file.getvalue())]
    assert codes == ["00731", "1234567", "02134-1234", "7", "7", "7"]

    in_ods = ods(ods_row("code") + ods_row("00731").replace('"string"', '"float" office:value="731"'))
    in_xls = b"\xd0\xcf\x11\xe0" + b"\x1e\x04\x0a\0\xa4\0\x05\0\0" + b"00000"  # Only its format's record.
    for content in in_ods, in_xls:
        assert (await send(admin, content, status=422))["code"] == "leading_zeros"


async def test_the_schema_gives_cells_their_types(admin):
    await typed_queue(admin)
    for header, cells, values in [
        ("NUMBER", ["12,50", "1.087,50", "1.087", "(3)", "1 200,5 €", ""], [12.5, 1087.5, 1087, -3, 1200.5, None]),
        ("number", ["1,087", "0.125", "-$4.00", "1.5E+3", "1'000.5"], [1087, 0.125, -4, 1500, 1000.5]),
        ("integer", ["００7", "1,234,567", "2,000", "5.0"], [7, 1234567, 2000, 5]),
        ("boolean", ["TRUE", "no", "Sí", "0"], [True, False, True, False]),
        ("list", ['[1, "a"]'], [[1, "a"]]),
        ("date", ["03/04/2027", "13.4.27", "2027/4/3 00:00"], ["2027-04-03", "2027-04-13", "2027-04-03"]),
        ("date", ["03/04/2027", "04/13/2027", "4-Mar-27"], ["2027-03-04", "2027-04-13", "2027-03-04"]),
        ("date", ["Thursday, March 4th, 2027", "4 de marzo de 2027", "20270304"], ["2027-03-04"] * 3),
        ("date-time", ["2027-07-01 4:30 PM", "2027-01-05"], ["2027-07-01T16:30:00+02:00", "2027-01-05T00:00:00+01:00"]),
    ]:
        read = await data_of(admin, column(header, *cells), timezone="Europe/Madrid")
        assert [data.get(header.lower()) for data in read] == values
    assert await data_of(admin, "Date Time\n2027-03-04") == [{"date-time": "2027-03-04T00:00:00Z"}]
    book = workbook(Sheet=[["number", "integer", "date"], [1.087, 12, date(2027, 4, 3)], ["1.087", "3", "13/4/2027"]])
    assert [data["number"] for data in await data_of(admin, book, decimal=",")] == [1.087, 1087]

    for header, cell, why in [
        ("number", "1,2,3", "not a number"),
        ("integer", "1.5", "not a whole number"),
        ("integer", "1.23457E+19", "lost digits"),
        ("date", "31/02/2027", "not a date"),
        ("date", "2027-03-04 10:00", "time of day"),
        ("Deadline", "2027-10-31 02:30", "change of the clocks"),
        ("Deadline", "0001-01-01", "between the years"),
        ("Priority", "4", "not a priority"),
        ("Reference", "x" * 257, "256 characters"),
    ]:
        (problem,) = (await send(admin, column(header, cell), status=422, timezone="Europe/Madrid"))["problems"]
        assert (problem["row"], why in problem["detail"]) == (2, True), problem


async def test_reserved_columns_are_lifted_out_and_can_be_mapped(admin):
    await admin.queue()
    content = "No,PRIORITY,DueDate,postpone,Team,Reference,Skip\n7,Very Low,2027-07-01,2027-01-05 09:00Z,AP,r,s\n8,3\n9"
    columns = json.dumps({"no": "reference", "Team": "group", "Reference": "data", "Skip": None})
    first, *others = await preview(admin, content, columns=columns, timezone="Europe/Madrid")
    assert first == {
        **{"row": 2, "reference": "7", "priority": "very_low", "group": "AP", "data": {"Reference": "r"}},
        **{"due_at": "2027-06-30T22:00:00Z", "defer_until": "2027-01-05T09:00:00Z"},
    }
    assert [row["priority"] for row in others] == ["high", "normal"]


async def test_an_ambiguous_file_gets_a_question_and_each_answer_settles_it(admin):
    await typed_queue(admin)
    for content, option, answers in [
        (column("number", "1,087", "5"), "decimal", {".": 1087, ",": 1.087}),
        (column("date", "03/04/2027"), "date_order", {"dmy": "2027-04-03", "mdy": "2027-03-04"}),
        (workbook(A=[["number"], [1]], B=[["number"], [2]]), "sheet", {"A": 1, "B": 2}),
        ("Name\nSmith, John\nDoe, Jane", "header_row", {1: "Smith, John", 2: "Doe"}),
        ("a,b,c;d\n1,2,3;4", "delimiter", {";": "1,2,3", ",": "1"}),
        ("Name\nAna\nBo\nSmith, John\nDoe, Jane", "header_row", {1: "Ana", 4: "Doe"}),
        (workbook(A=[["plate"], ["A"], ["B", "sold"], ["C", "kept"]]), "header_row", {1: None, 3: "C"}),
        (",name\nA,Ana\nB,Bo", "header_row", {1: None, 2: "Bo"}),
        ("Sales, March\n\nname,city\nAna,León", "header_row", {1: "name", 3: "Ana"}),
        ("A-1,12\nA-2,13", "header_row", {1: "A-2"}),
        ("Ana,León\nBo,Vigo\nCy,León", "header_row", {1: "Bo"}),
        ("AB-7,Ana\nAC-12,Bo", "header_row", {1: "Bo"}),
        ("Ana,ana@example.com\nBo,", "header_row", {1: "Bo"}),
        ("Amount, EUR\n12,50\n13", "delimiter", {"tab": "12,50", ",": "50"}),
        ("Cars\n\nplate\nAB\nCD", "header_row", {1: "plate", 3: "AB"}),
    ]:
        asked = await send(admin, content, status=422)
        assert (asked["code"], asked["option"]) == ("ambiguous_file", option)
        assert [choice["value"] for choice in asked["choices"]] == list(answers)
        for answer, value in answers.items():
            report = await send(admin, content, dry_run=True, **{option: answer})
            if value:
                assert value in report["preview"][0]["data"].values()
            else:
                assert report["problems"][0]["code"] == "cell_without_header"
    mixed = await send(admin, column("date", "13/04/2027", "04/13/2027", "03/04/2027"), status=422)
    assert "mixes `13/04/2027` and `04/13/2027`" in mixed["detail"]


async def test_a_bad_file_is_refused_with_its_place_and_stores_nothing(admin):
    await admin.queue()
    formula = workbook(Sheet=[["a", "b"], [1, "=A2"]])
    for content, options, code, place in [
        ("a,b,a\n1,2,3", {}, "repeated_header", "C1"),
        ("Deadline,DueDate\n,", {}, "repeated_header", "B1"),
        ('a,b\n1,2\n3,"open\n4,5\n6,"x"', {}, "bad_quotes", "Row 3"),
        ("", {}, "empty_file", "empty"),
        ("a,b\n,\n", {}, "empty_file", "row 1"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), {}, "unreadable_file", "not a workbook"),
        (formula[:-200], {}, "unreadable_file", "damaged"),
        (rewritten(formula, "xl/worksheets/sheet1.xml", b"<v>0</v>", b"<v/>"), {}, "uncalculated_formula", "B2"),
        ("a\né".encode("cp1252"), {"encoding": "utf-8"}, "bad_encoding", "utf-8"),
        *(("a\n1", {"encoding": name}, "invalid_field", "encoding") for name in ("zip", "nope", "a\0")),
        ("a\n+2AA-", {"encoding": "utf-7"}, "invalid_field", "encoding"),
        ("<html><table>\n<tr><td>1</td></tr>", {}, "unreadable_file", "not a workbook"),
        (("a\n" + "Peña\n" * 4000).encode() + b"Jos\xe9\n", {}, "bad_encoding", "utf-8"),
        ("a\nPeña\n".encode() + b"Jos\xe9\n", {}, "ambiguous_file", "not saved as UTF-8"),
        ("a\n1", {"timezone": "../etc"}, "invalid_field", "timezone"),
        ("a\n1", {"columns": '{"b": "group"}'}, "invalid_field", "`b`"),
        ("a\n1", {"columns": "["}, "invalid_field", "columns"),
        ("a\n1", {"header_row": 9}, "invalid_field", "header_row"),
    ]:
        refusal = await send(admin, content, status=422, mode="independent", **options)
        assert (refusal["code"], place in refusal["detail"]) == (code, True), refusal
    report = await send(admin, 'a,,b\n"1\n1",,2\n\n3,x,4\n5,,6,7\na,,b', status=422)
    assert [(p["row"], p["detail"][:10]) for p in report["problems"]] == [
        (4, "`x` in B4 "),
        (5, "`7` in D5 "),
        (6, "This row r"),
    ]
    (problem,) = (await send(admin, "a,b\nTotal,1\nx,2\nTotal,3", status=422))["problems"]
    assert (problem["row"], problem["code"]) == (4, "totals_row")
    report = await send(admin, "a,b\n" + "x,1\n" * 999 + "Total EUR,999 EUR\n\nPrinted today", status=422)
    assert [problem["row"] for problem in report["problems"]] == [1001, 1003]
    assert await admin.items() == []


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Dvořák", "cp1250"), ("Wrocław", "cp1250"), ("Muğla", "cp1254"), ("Москва", "cp1251"), ("Müller", "cp850")],
)
async def test_another_code_page_is_asked_about_and_never_garbled(admin, name, encoding):
    await admin.queue()
    content = ("Name;City\n" + f"{name};x\n").encode(encoding)
    asked = await send(admin, content, status=422)
    choice = next(choice for choice in asked["choices"] if choice["label"].endswith(f": {name}"))
    assert await data_of(admin, content, **{asked["option"]: choice["value"]}) == [{"Name": name, "City": "x"}]


async def test_a_row_that_adds_up_the_others_is_no_item(admin):
    await admin.queue()
    invoices = "id;name;amount\nF-1;Ana;1.000,50\nF-2;Bo;-20\nF-3;Cy;n/a\nF-4;Di;5\n"
    for content, totals in [
        (invoices + ";;985,50", [6]),
        (invoices + "\n;4 invoices;985,51 €\nPrinted today", [7, 8]),
        (invoices + "Razem;;985,50", [6]),
        (invoices + ";;985", []),
        ("id,n\nF-1,1\nF-2,1\nF-3,1\nF-4,3", []),
        ("n,note\n1,a\n2,b\n3,", []),
        ("id,n\n" + "x,2\n" * 2000 + ",4000", [2002]),
        (workbook(Sheet=[["id", "n"], ["x", 1.087], ["y", 2], ["", 3.087]]), [4]),
    ]:
        problems = (await send(admin, content, dry_run=True))["problems"]
        assert [(p["row"], p["code"]) for p in problems] == [(row, "totals_row") for row in totals], content[-40:]


async def test_a_row_of_units_is_no_item(admin):
    await admin.queue()
    (problem,) = (await send(admin, "name,amount,weight\n,EUR,(kg)\nAna,1,2", status=422))["problems"]
    assert (problem["row"], problem["code"]) == (2, "units_row")
    for content in "name,amount\nAna,n/a\nBo,2", "name,amount\nAna,\nBo,2":
        assert len(await data_of(admin, content)) == 2


async def test_encodings_are_told_apart_outside_the_server(admin, monkeypatch):
    """The library's models would stay in its memory."""
    monkeypatch.delattr("chardet.detect_all")
    await admin.queue()
    for name in "Ana", "Peña":
        assert await data_of(admin, f"Name\n{name}") == [{"Name": name}]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
async def test_what_settles_a_file_may_come_at_its_very_end(admin, encoding):
    await typed_queue(admin)
    content = "name;date\n" + f"{'x' * 100};03/04/2027\n" * 1500 + "Peña;13/04/2027\n"
    report = await send(admin, content.encode(encoding))
    assert (report["added"], report["detected"]["columns"][1]["date_order"]) == (1501, "dmy")
    last, other = await admin.items(limit=2)
    assert (last["data"]["name"], other["data"]["date"]) == ("Peña", "2027-04-03")
