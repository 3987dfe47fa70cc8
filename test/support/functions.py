"""For each SQL function, a statement that runs it to completion and returns one number."""

from collections.abc import Sequence

FUNCTION_NAMES = ("assign", "fit", "fit_from", "label", "assignment")


def build_function_statement(
    function_name: str, table: str, columns: Sequence[str], method: str, group: str = ""
) -> str:
    """`table` needs a column `id`. With `group`, which fit_from does not take, each group has its own fit."""
    listed = ", ".join(columns)
    source = f"'{table}', {method}, features => '{{{listed}}}'"
    features = f"({listed}), {method}"
    window = f"OVER (PARTITION BY {group})" if group else "OVER ()"
    group_by = f"GROUP BY {group}" if group else ""
    groups = f", group_by => '{{{group}}}'" if group else ""
    rows = {
        "assign": f"SELECT cluster FROM cluster.assign({source}{groups})",
        "fit": f"SELECT (cluster.info(cluster.fit({features}))).rows FROM {table} {group_by}",
        "fit_from": f"SELECT rows FROM cluster.info(cluster.fit_from({source}))",
        "label": f"SELECT cluster.label({features}) {window} FROM {table}",
        "assignment": f"SELECT (cluster.assignment({features}) {window}).cluster FROM {table}",
    }[function_name]
    return f"SELECT sum(n) FROM ({rows}) AS result(n)"
