"""The one filter language, OData's `$filter`, compiled to SQL with bound parameters.

A filtered, cursor-paged list of any query:

    FIELDS = {"id": Field("id", "number"), "name": Field("name", "text"), "at": Field("at", "instant")}

    await fetch_page(db, page, FIELDS, "SELECT * FROM notes WHERE queue_id = $1", queue.id,
                     order={"id": int}, descending=True, to_entry=lambda row: Note(**row))

For a query of your own, `where(text, FIELDS, parameters)` gives the condition and `limited(db)` the connection.
"""

from relevo.base.filters.compiling import Clause, Parameters, clauses, joined, where
from relevo.base.filters.fields import Field, Fields, enum_field, quoted
from relevo.base.filters.lists import fetch_page, limited

__all__ = [
    "Clause",
    "Field",
    "Fields",
    "Parameters",
    "clauses",
    "enum_field",
    "fetch_page",
    "joined",
    "limited",
    "quoted",
    "where",
]
