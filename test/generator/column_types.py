"""The column types under test. To add a type, add an entry to FEATURE_TYPES, KEY_TYPES or LABEL_TYPES."""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

Formatter = Callable[[float], str]


@dataclass(frozen=True)
class ColumnType:
    sql: str
    format_element: Formatter
    """Maps a number to the input text of a value, or of one element if the type has `brackets`."""
    special_values: tuple[str, ...] = ()
    is_category: bool = False
    brackets: tuple[str, str] | str = ""
    """For a type that holds several numbers, the two texts around them."""
    separator: str = ","
    fixed_width: int | None = None
    definition: str = ""
    """The statement that creates the type. A server on which it fails is tested without the type."""


def quote_literal(text: str | None) -> str:
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


def clamp(number: float, limit: float) -> float:
    return max(-limit, min(limit, number))


def make_integer_formatter(bits: int, offset: int = 0) -> Formatter:
    return lambda number: str(offset + round(clamp(number, 2 ** (bits - 2) - 1)))


def make_category_formatter(categories: Sequence[str]) -> Formatter:
    return lambda number: categories[math.floor(number / 3) % len(categories)]


def format_real(number: float) -> str:
    return repr(clamp(number, 3e38)) if abs(number) > 1e-37 else "0"


def format_half(number: float) -> str:
    return f"{clamp(number, 65504):.3f}"


def format_boolean(number: float) -> str:
    return str(math.floor(number / 5) % 2 == 1)


def format_date(number: float) -> str:
    return str(date(2020, 1, 1) + timedelta(days=clamp(number * 10, 700_000)))


def format_timestamp(number: float) -> str:
    return str(datetime(2020, 3, 29) + timedelta(hours=clamp(number, 1e7)))


def format_time(number: float) -> str:
    return format_timestamp(number).split()[1]


NOT_FINITE = ("NaN", "Infinity", "-Infinity")
FLOAT_SPECIALS = (*NOT_FINITE, "-0")
INFINITE_TIMES = ("infinity", "-infinity")
TEXTS = ("red", "it's", "", 'a "b" \\ <c> & %s', "grün 緑", "red ", "Red", "NULL")
CASE_VARIANTS = ("red", "RED", "green", "Red", "blue", "GREEN")
LONG_TEXTS = tuple("long " * 2000 + suffix for suffix in "abc")
CREATE_VECTOR = "CREATE EXTENSION IF NOT EXISTS vector"

CATEGORY_TYPES = (
    ColumnType("text", make_category_formatter(TEXTS), is_category=True),
    ColumnType("text", make_category_formatter(LONG_TEXTS), is_category=True),
    ColumnType("varchar(20)", make_category_formatter(TEXTS), is_category=True),
    ColumnType("char(20)", make_category_formatter(TEXTS), is_category=True),
    ColumnType(
        "color",
        make_category_formatter(("red", "it's", "blue")),
        is_category=True,
        definition="CREATE TYPE color AS ENUM ('red', 'unused', 'it''s', 'blue')",
    ),
    ColumnType(
        "color_domain",
        make_category_formatter(("red", "blue")),
        is_category=True,
        definition="CREATE DOMAIN color_domain AS color",
    ),
    ColumnType(
        "text_domain",
        make_category_formatter(TEXTS),
        is_category=True,
        definition="CREATE DOMAIN text_domain AS text",
    ),
    ColumnType(
        "citext",
        make_category_formatter(CASE_VARIANTS),
        is_category=True,
        definition="CREATE EXTENSION IF NOT EXISTS citext",
    ),
    ColumnType(
        "text COLLATE ignore_case",
        make_category_formatter(CASE_VARIANTS),
        is_category=True,
        definition="CREATE COLLATION ignore_case"
        " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
    ),
)

SCALAR_TYPES = (
    ColumnType("float8", repr, FLOAT_SPECIALS),
    ColumnType("real", format_real, FLOAT_SPECIALS),
    ColumnType("numeric", repr, NOT_FINITE),
    ColumnType("numeric(12, 2)", lambda number: f"{clamp(number, 1e9):.2f}", ("NaN",)),
    ColumnType("smallint", make_integer_formatter(16), ("-32768", "32767")),
    ColumnType("integer", make_integer_formatter(32), ("-2147483648", "2147483647")),
    ColumnType("bigint", make_integer_formatter(64), (str(-(2**63)), str(2**63 - 1))),
    # Doubles are 2 apart from 2^53, and 1024 apart from 2^62.
    ColumnType("bigint", make_integer_formatter(32, offset=2**53)),
    ColumnType("bigint", make_integer_formatter(32, offset=2**62)),
    ColumnType("money", lambda number: f"{clamp(number, 9e16):.2f}"),
    ColumnType("boolean", format_boolean),
    ColumnType("date", format_date, (*INFINITE_TIMES, "4713-01-01 BC", "5874897-12-31")),
    ColumnType("timestamp", format_timestamp, (*INFINITE_TIMES, "294276-12-31")),
    ColumnType("timestamptz", format_timestamp, (*INFINITE_TIMES, "0044-03-15 BC")),
    ColumnType("interval", lambda number: f"{clamp(number, 1e6):.4f} days", ("1 year", "-13 months 1 day")),
    ColumnType("time", format_time, ("24:00",)),
    ColumnType("timetz", lambda number: format_time(number) + "+05:45", ("24:00-15:59",)),
    ColumnType("float_domain", repr, NOT_FINITE, definition="CREATE DOMAIN float_domain AS float8"),
)

MULTIVALUED_TYPES = (
    ColumnType("point", repr, NOT_FINITE, brackets="()", fixed_width=2),
    ColumnType("float8[]", repr, (*FLOAT_SPECIALS, "NULL"), brackets="{}"),
    ColumnType("real[]", format_real, (*FLOAT_SPECIALS, "NULL"), brackets="{}"),
    ColumnType("numeric[]", repr, (*NOT_FINITE, "NULL"), brackets="{}"),
    ColumnType("smallint[]", make_integer_formatter(16), ("NULL",), brackets="{}"),
    ColumnType("bigint[]", make_integer_formatter(64), ("NULL",), brackets="{}"),
    ColumnType("boolean[]", format_boolean, ("NULL",), brackets="{}"),
    ColumnType("date[]", format_date, (*INFINITE_TIMES, "NULL"), brackets="{}"),
    ColumnType("float_domain[]", repr, ("NaN", "NULL"), brackets="{}"),
    ColumnType("array_domain", repr, brackets="{}", definition="CREATE DOMAIN array_domain AS float8[]"),
    ColumnType("varbit", make_category_formatter("01"), brackets=("", ""), separator=""),
    ColumnType(
        "geometry",
        format_real,
        brackets=("POINT(", ")"),
        separator=" ",
        fixed_width=2,
        definition="CREATE EXTENSION IF NOT EXISTS postgis",
    ),
    ColumnType("vector", format_real, brackets="[]", definition=CREATE_VECTOR),
    ColumnType("halfvec", format_half, brackets="[]", definition=f"{CREATE_VECTOR}; SELECT NULL::halfvec"),
)


def make_sparse_formatter(template: str, entry: str, separator: str) -> Formatter:
    """Nearby numbers share terms. `entry` has the placeholders {term} and {count}, both from 1."""

    def format_terms(number: float) -> str:
        position = math.floor(clamp(number, 1e6) * 4)
        terms = sorted({(position // step + 10 * step) % 300 + 1 for step in (1, 3, 11, 23)})
        entries = (entry.format(term=term, count=1 + (term + position) % 3) for term in terms)
        return template % separator.join(entries)

    return format_terms


# Each must be the only feature. They count as categories, since a row cannot be cast to numbers.
SPARSE_TYPES = (
    ColumnType(
        "text[]", make_sparse_formatter("{%s}", "it's {term}", ","), ("{}", "{NULL}"), is_category=True
    ),
    ColumnType(
        "tsvector", make_sparse_formatter("%s", "w{term}:{count}", " "), ("", "'a''b'"), is_category=True
    ),
    ColumnType(
        "jsonb",
        make_sparse_formatter("{%s}", '"k{term}": {count}', ","),
        ("{}", '{"a": null}', '{"": -2}'),
        is_category=True,
    ),
    ColumnType(
        "sparsevec",
        make_sparse_formatter("{%s}/300", "{term}:{count}", ","),
        ("{}/300",),
        is_category=True,
        definition=f"{CREATE_VECTOR}; SELECT NULL::sparsevec",
    ),
)

FEATURE_TYPES = (*SCALAR_TYPES, *MULTIVALUED_TYPES, *CATEGORY_TYPES, *SPARSE_TYPES)

LABEL_TYPES = (
    *CATEGORY_TYPES,
    ColumnType("integer", make_category_formatter(("1", "0", "2", "-1"))),
    ColumnType("bigint", make_category_formatter([str(2**62 + i) for i in range(3)])),
    ColumnType("numeric", make_category_formatter(("1", "1.0", "2.5", "NaN", "2.50"))),
    ColumnType("float8", make_category_formatter(("1", "NaN", "0", "-0", "Infinity"))),
    ColumnType("interval", make_category_formatter(("1 day", "24 hours", "1 month", "30 days"))),
    ColumnType("jsonb", make_category_formatter(('{"a": 1}', '{"a": 1.0}', "[]"))),
    ColumnType("integer[]", make_category_formatter(("{1}", "{1,2}", "{}"))),
    ColumnType("boolean", format_boolean),
)


@dataclass(frozen=True)
class KeyType:
    sql: str
    format_key: Callable[[int], str]
    returned_as: str
    """The type of the argument `key_type`."""


KEY_TYPES = (
    KeyType("integer", str, "bigint"),
    KeyType("bigint", lambda index: str(2**63 - 1 - index * 10**15), "bigint"),
    KeyType("uuid", lambda index: str(uuid.UUID(int=index * 3**70)), "uuid"),
    KeyType("text", lambda index: f"key '{index}' ü", "text"),
    KeyType("char(8)", str, "text"),
    KeyType("numeric", lambda index: f"{index}.50", "text"),
    KeyType("date", format_date, "text"),
)
