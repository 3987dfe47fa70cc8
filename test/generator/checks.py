"""Compares the results of statements. A check raises FindingError, with the statements that it compared."""

import math

import psycopg

from generator.bindings import Bindings
from generator.properties import Property
from generator.session import FindingError, Rows, Session


def are_equal(expected: object, actual: object, tolerance: float) -> bool:
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        return len(expected) == len(actual) and all(
            are_equal(*pair, tolerance) for pair in zip(expected, actual, strict=True)
        )
    if isinstance(expected, float) and isinstance(actual, float):
        return math.isclose(expected, actual, rel_tol=tolerance, abs_tol=tolerance)
    return expected == actual


def describe_difference(expected: Rows, actual: Rows, tolerance: float) -> str | None:
    if len(expected) != len(actual):
        return f"expected {len(expected)} rows, got {len(actual)}"
    for pair in zip(sorted(expected, key=repr), sorted(actual, key=repr), strict=True):
        if not are_equal(*pair, tolerance):
            first, second = map(repr, pair)
            index = next((i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), 0)
            excerpt = slice(max(0, index - 100), index + 100)
            return f"expected {first[excerpt]}, got {second[excerpt]}"
    return None


def is_implicit_feature_error(result: Rows | psycopg.Error) -> bool:
    """Whether the error is one that a named row raises, but a call that lists `features` does not."""
    return isinstance(result, psycopg.Error) and any(
        text in str(result)
        for text in ("is a vector, but the input also has", "appears to enumerate the rows")
    )


def is_unfitted_row_error(result: Rows | psycopg.Error, bindings: Bindings) -> bool:
    """A row of weight 0 is not fitted but assigned as a new row, which can be too far from the model."""
    return (
        bool(bindings.weight)
        and isinstance(result, psycopg.errors.NumericValueOutOfRange)
        and str(result).startswith("value ")
    )


def check_property(session: Session, bindings: Bindings, checked: Property) -> None:
    statements = [bindings.format_statement(template) for template in (checked.expected, checked.actual)]
    expected, actual = map(session.run_query, statements)
    if any(is_implicit_feature_error(r) or is_unfitted_row_error(r, bindings) for r in (expected, actual)):
        return
    if isinstance(expected, list) and isinstance(actual, list):
        session.statistics.properties[checked.name] += 1
        difference = describe_difference(expected, actual, checked.tolerance)
    elif isinstance(expected, list):
        difference = f"only the second statement failed: {actual}"
    else:
        difference = f"only the first statement failed: {expected}" if isinstance(actual, list) else None
    if difference:
        raise FindingError(f"{checked.name}: {difference}", *statements)


def check_rules(session: Session, bindings: Bindings, max_features: int) -> None:
    """Each rule, run as a WHERE clause, has the precision and the recall that cluster.rules reports."""
    rules_query = bindings.format_statement(
        "SELECT cluster, rule, precision, recall, rows FROM arguments a,"
        f" cluster.rules('source', a.model, {max_features}, {{columns}})"
    )
    rules = session.run_query(rules_query)
    if isinstance(rules, psycopg.Error):
        return
    session.execute_setup(
        bindings.format_statement(
            "CREATE TABLE predictions AS SELECT t.*, {row_weight} AS row_weight,"
            " cluster.predict(a.model, f) AS predicted FROM {rows}"
        )
    )
    for cluster, rule, *reported in rules:
        statement = (
            "SELECT matched / nullif(selected, 0), matched / nullif(size, 0), size FROM (SELECT"
            f" coalesce(sum(row_weight) FILTER (WHERE predicted = {cluster} AND ({rule})), 0) AS matched,"
            f" sum(row_weight) FILTER (WHERE {rule}) AS selected,"
            f" coalesce(sum(row_weight) FILTER (WHERE predicted = {cluster}), 0) AS size"
            " FROM predictions) totals"
        )
        measured = session.run_query(statement)
        session.statistics.properties["rules"] += 1
        if not are_equal([reported], measured, 1e-9):
            message = f"rule {rule[:200]} reports (precision, recall, rows) {reported}, but has {measured}"
            raise FindingError(message, rules_query, statement)


def check_binary_round_trip(session: Session) -> None:
    connection = session.connection
    script = (
        "\\copy arguments TO 'arguments.bin' (FORMAT binary)",
        "\\copy copied FROM 'arguments.bin' (FORMAT binary)",
        "TABLE arguments",
        "TABLE copied",
    )
    session.execute_setup("CREATE TABLE copied (LIKE arguments)")
    try:
        with connection.cursor().copy("COPY arguments TO STDOUT (FORMAT binary)") as reader:
            data = b"".join(reader)
        with connection.cursor().copy("COPY copied FROM STDIN (FORMAT binary)") as writer:
            writer.write(data)
    except psycopg.Error as error:
        raise FindingError(f"binary COPY failed: {error}", *script) from error
    session.statistics.properties["binary round trip"] += 1
    if session.run_query("TABLE arguments") != session.run_query("TABLE copied"):
        raise FindingError("binary COPY changed the method or the model", *script)
