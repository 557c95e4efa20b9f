"""Country and market holidays, from the `holidays` package, which is imported only when a calendar needs it."""

import re
import warnings
from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from relevo.schedules.timing.refusals import refusal
from relevo.schedules.timing.zones import date_of, day_of

if TYPE_CHECKING:
    from holidays import HolidayBase

# Later years are worked out from rules; governments have yet to confirm them, or the data has yet to follow.
LAST_CONFIRMED_YEAR = 2026

Kind = Literal["country", "market"]


class Place(Struct):
    code: str
    name: str
    subdivisions: list["Place"] = []


class Source(NamedTuple):
    kind: Kind
    code: str
    subdivision: str | None = None


class PublicYear(NamedTuple):
    names: dict[int, str]
    weekend_days: frozenset[int]


@cache
def _registry(kind: Kind) -> dict[str, tuple[str, ...]]:
    """Each entry (class name, main code, other codes) by each of its codes."""
    from holidays.registry import COUNTRIES, FINANCIAL

    entries = (COUNTRIES if kind == "country" else FINANCIAL).values()
    return {code: entry for entry in entries for code in entry[1:]}


def _holidays(source: Source, year: int | None = None) -> "HolidayBase":
    import holidays

    warnings.filterwarnings("ignore", module="holidays")  # It warns of far years, which are shown as projected.
    factory = holidays.country_holidays if source.kind == "country" else holidays.financial_holidays
    # Without a language, names would follow the server's locale.
    return factory(source.code, subdiv=source.subdivision, years=year, language="en_US")


def check_source(source: Source, field: str) -> None:
    if source.code not in _registry(source.kind):
        example = "an ISO code such as ES" if source.kind == "country" else "a code such as XECB (TARGET2) or XNYS"
        raise refusal(f"{field}.{source.kind}", source.code, f"is not a supported {source.kind}; use {example}.")
    if source.subdivision is not None:
        country = _holidays(source._replace(subdivision=None))
        if source.subdivision not in (*country.subdivisions, *country.subdivisions_aliases):
            mend = f"use one of {', '.join(country.subdivisions)}" if country.subdivisions else "leave it out"
            raise refusal(f"{field}.subdivision", source.subdivision, f"is not in country {source.code}; {mend}.")


@lru_cache(maxsize=256)
def public_year(source: Source, year: int) -> PublicYear:
    found = _holidays(source, year)
    names = {day_of(holiday): name for holiday, name in found.items()}
    days = range(day_of(date(year, 1, 1)), day_of(date(year, 12, 31)) + 1)
    return PublicYear(names, frozenset(day for day in days if found.is_weekend(date_of(day))))


def has_data(source: Source, year: int) -> bool:
    found = _holidays(source)
    return found.start_year <= year <= found.end_year


def place_name(kind: Kind, code: str) -> str:
    return (
        re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", _registry(kind)[code][0])
        .replace(" And ", " and ")
        .replace(" Of ", " of ")
    )


def _places(kind: Kind) -> list[Place]:
    places = []
    for code in {entry[1] for entry in _registry(kind).values()}:
        aliases = _holidays(Source(kind, code)).get_subdivision_aliases()
        subdivisions = [Place(part, max(names, key=len, default=part)) for part, names in aliases.items()]
        places.append(Place(code, place_name(kind, code), subdivisions))
    return sorted(places, key=lambda place: place.name)


@cache
def supported_countries() -> list[Place]:
    return _places("country")


@cache
def supported_markets() -> list[Place]:
    return _places("market")
