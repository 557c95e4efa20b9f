"""Orchestrator's enums. A value travels as its name, in any case, or as its place in the list."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Generic, Literal, TypeVar

from relevo.base.errors import invalid_field
from relevo.base.filters import Field
from relevo.items.adding.batch_rows import Mode
from relevo.items.model import ErrorKind, ReviewStatus, Status
from relevo.queues.definition import Priority
from relevo.review.across_items import Action

T = TypeVar("T", bound=str)

Written = str | int | None


class Enum(Generic[T]):
    def __init__(self, values: Mapping[str, T], shown_as: Mapping[T, str] | None = None) -> None:
        self._values = dict(values) | {str(place): value for place, value in enumerate(values.values())}
        self._by_spelling = {name.lower(): value for name, value in self._values.items()}
        self._choices = ", ".join(values)
        self.names = {value: name for name, value in values.items()} | dict(shown_as or {})

    def read(self, written: str | int | None, field: str) -> T:
        try:
            return self._by_spelling[str(written).lower()]
        except KeyError:
            raise invalid_field(field, f"is `{str(written)[:100]}`; it must be one of {self._choices}.") from None

    def field(self, ours: Field) -> Field:
        """Our enum field, in these spellings."""
        assert ours.choices
        return replace(ours, choices={name: ours.choices[value] for name, value in self._values.items()})


STATUS = Enum[Status](
    {
        "New": "new",
        "InProgress": "in_progress",
        "Failed": "failed",
        "Successful": "successful",
        "Abandoned": "abandoned",
        "Retried": "retried",
        "Deleted": "deleted",
    }
)
REVIEW = Enum[ReviewStatus]({"None": "none", "InReview": "in_review", "Verified": "verified", "Retried": "retried"})
PRIORITY = Enum[Priority]({"High": "high", "Normal": "normal", "Low": "low"}, {"critical": "High", "very_low": "Low"})
EXCEPTION = Enum[ErrorKind]({"ApplicationException": "application", "BusinessException": "business"})
ACTION = Enum[Action]({"Create": "create", "Edit": "edit", "Delete": "delete", "Status": "status", "Retry": "retry"})
COMMIT = Enum[Mode](
    {
        "AllOrNothing": "all_or_nothing",
        "StopOnFirstFailure": "stop_on_first_failure",
        "ProcessAllIndependently": "independent",
    }
)
MATCH = Enum[Literal["equals", "prefix"]]({"Equals": "equals", "StartsWith": "prefix"})
RETENTION = Enum[Literal["delete", "archive", "none"]]({"Delete": "delete", "Archive": "archive", "None": "none"})
SCHEMA = Enum[Literal["data", "output", "analytics"]](
    {"SpecificDataJsonSchema": "data", "OutputDataJsonSchema": "output", "AnalyticsDataJsonSchema": "analytics"}
)
