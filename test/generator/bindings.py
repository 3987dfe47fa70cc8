"""The placeholders of the statement templates in calls.py and properties.py."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Bindings:
    """SQL fragments for two relations.

    `source` has the columns `id`, `label`, `part`, `weight` and the features. `arguments` has one row,
    with the columns `method` and `model`.
    """

    source: str
    """The argument `source`."""
    rows: str
    """A FROM list in which `t` is the source, `a` the arguments and `f` a row of the features."""
    features: str
    array: str
    """The numeric features as one float8[]."""
    columns: str
    """The named arguments that select the columns of a source."""
    key_type: str
    weight: str
    """The weight as a last positional argument, with its comma, or empty."""
    row_weight: str
    """The weight of a row, which is 1 in an unweighted call."""

    def format_statement(self, template: str, **extra: str) -> str:
        return template.format(**asdict(self), **extra)


def make_bindings(
    identifiers: Sequence[str], numeric_identifiers: Sequence[str], key_type: str, is_weighted: bool
) -> Bindings:
    """`identifiers` are the quoted names of the features, and `numeric_identifiers` those of no category."""
    # An identifier is quoted as an array element is, but for the escape of a double quote.
    names = ",".join(identifiers).replace('""', '\\"')
    arrays = [f"cluster.numbers(t.{identifier})" for identifier in numeric_identifiers]
    return Bindings(
        source="'source'",
        rows=f"source t, arguments a, LATERAL (SELECT {', '.join(f't.{name}' for name in identifiers)}) f",
        features="f",
        array=" || ".join(arrays) or "ARRAY[t.weight]",
        columns=f"features => '{{{names}}}'" + (", weight => 'weight'" if is_weighted else ""),
        key_type=f"key_type => NULL::{key_type}",
        weight=", t.weight" if is_weighted else "",
        row_weight="t.weight" if is_weighted else "1::float8",
    )
