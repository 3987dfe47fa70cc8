"""Checks the functions whose results are SQL text: cluster.to_sql and cluster.contributions."""

from random import Random

import psycopg

from generator.bindings import Bindings
from generator.column_types import quote_literal
from generator.session import FindingError, Session
from generator.tables import Column, Table

TO_SQL = "to_sql = predict"
SWITCH_VALUES = "a switch value changes the cluster"

# A wider row takes seconds to explain, or to score without a subquery. A longer expression takes
# seconds to plan.
MAX_WIDTH = 100
MAX_EXPRESSION_LENGTH = 1_000_000

# The extension and the server round differently, so either cluster is right at a tie.
IS_TIE = """coalesce(
    abs(memberships[expected] - memberships[actual]) <= 1e-6 * memberships[expected],
    abs(distances[expected] - distances[actual]) <= 1e-9 * distances[expected], false)"""


def check_to_sql(session: Session, bindings: Bindings, table: Table, random: Random) -> None:
    """The exported expression gives the cluster that predict gives."""
    uses_subquery = random.choice(("NULL", "true", "false")) if table.width <= MAX_WIDTH else "NULL"
    export = f"SELECT cluster.to_sql(model, subquery => {uses_subquery}) FROM arguments"
    exported = session.run_query(export)
    predictions = bindings.format_statement(
        "SELECT t.*, cluster.predict(a.model, f) AS expected, cluster.distances(a.model, f),"
        " cluster.memberships(a.model, f) FROM {rows}"
    )
    count_query = f"SELECT count(expected) FROM ({predictions}) predictions"
    if isinstance(exported, psycopg.Error) or isinstance(session.run_query(count_query), psycopg.Error):
        return
    [(expression,)] = exported
    if len(expression) > MAX_EXPRESSION_LENGTH:
        return
    # Without a subquery, an array of two dimensions gives NULL.
    is_unsupported = "actual IS NULL" if "array_ndims" in expression else "false"
    statement = (
        f"SELECT id::text, expected, actual FROM (SELECT *, {expression} AS actual"
        f" FROM ({predictions} OFFSET 0) predictions OFFSET 0) results"
        f" WHERE actual IS DISTINCT FROM expected AND NOT {IS_TIE} AND NOT {is_unsupported} LIMIT 3"
    )
    differences = session.run_query(statement)
    session.statistics.properties[TO_SQL] += 1
    if differences != []:
        raise FindingError(f"{TO_SQL}: (id, expected, actual) is {differences}", export, statement)


def replace_element(column: Column, text: str, index: int, element: str) -> str:
    """`text` is a value of `column`. An array loses its bounds and dimensions."""
    opening, closing = column.type.brackets[0], column.type.brackets[1]
    elements = text.rpartition("=")[2].replace(opening, "").replace(closing, "").split(",")
    elements[index] = element
    return opening + ",".join(elements) + closing


def check_switch_values(session: Session, bindings: Bindings, table: Table, random: Random) -> None:
    """With a feature at its `switch_value`, cast to the column's type, predict gives `switch_cluster`."""
    if table.width > MAX_WIDTH:
        return
    row = f"t.id = (SELECT id FROM source ORDER BY id OFFSET {random.randrange(table.row_count)} LIMIT 1)"
    explain = bindings.format_statement(
        "SELECT r.cluster, cluster.predict(a.model, f), switch_value, switch_cluster FROM {rows},"
        " cluster.contributions(a.model, f) WITH ORDINALITY r WHERE {row} ORDER BY r.ordinality",
        row=row,
    )
    contributions = session.run_query(explain)
    if isinstance(contributions, psycopg.Error):
        return
    features = [(column, index) for column in table.features for index in range(column.width)]
    # An array that was NULL in all training rows is one feature.
    if len(contributions) < len(features):
        return
    results = list(zip(features, contributions, strict=True))
    for (column, index), (cluster, predicted, value, expected) in random.sample(
        results, min(6, len(results))
    ):
        if cluster != predicted or (value is not None and expected in (cluster, None)):
            raise FindingError(f"{SWITCH_VALUES}: {predicted=}, but {cluster=} and {expected=}", explain)
        if value is None or column.type.separator != ",":
            continue
        text = value
        if column.type.brackets:
            query = f"SELECT t.{column.identifier}::text FROM source t WHERE {row}"
            [(original,)] = session.connection.execute(query)
            if original is None:
                continue
            text = replace_element(column, original, index, value)
        fields = ", ".join(
            f"{quote_literal(text)}::{column.type.sql} AS {column.identifier}"
            if other is column
            else f"t.{other.identifier}"
            for other in table.features
        )
        statement = (
            f"SELECT cluster.predict(a.model, f) FROM source t, arguments a, LATERAL (SELECT {fields}) f"
            f" WHERE {row}"
        )
        actual = session.run_query(statement)
        session.statistics.properties[SWITCH_VALUES] += 1
        if actual != [(expected,)]:
            message = f"{SWITCH_VALUES}: at {value[:100]}, expected cluster {expected}, got {actual}"
            raise FindingError(message, explain, statement)
