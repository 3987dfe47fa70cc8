"""A method under test."""

from dataclasses import dataclass

from functions import build_function_statement

COLUMNS = ("a", "b", "c", "d")


@dataclass(frozen=True)
class Method:
    name: str
    default_sql: str
    long_running_sql: str | None
    """The method with options that make fitting `points` take minutes, if it has such options."""
    columns: tuple[str, ...] = COLUMNS
    interrupt_table: str = "points"
    """The source of the tests that interrupt a fit many times."""

    def statement(self, function_name: str, table: str = "points") -> str:
        return build_function_statement(function_name, table, self.columns, self.default_sql)

    def __str__(self) -> str:
        return self.name
