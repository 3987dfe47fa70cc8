"""Runs statements, classifies their errors, and records the script that reproduces a finding."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.types.string import TextLoader

from backend import Connection
from generator.calls import find_function_names

Rows = list[tuple[Any, ...]]

# The SQLSTATE classes and codes with which the extension rejects its input.
INPUT_ERRORS = ("22", "0A000", "42703", "42804", "53200", "54000", "55000")


class FindingError(Exception):
    """A crash, an unexpected error or warning, or a violated property."""


@dataclass
class Statistics:
    success_count: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    functions: set[str] = field(default_factory=set)
    """The functions that a successful statement has called."""
    fitted_methods: set[str] = field(default_factory=set)
    properties: Counter[str] = field(default_factory=Counter)
    """How often each property has been checked on results that were not errors."""


class Session:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        # psycopg parses intervals only in the default IntervalStyle.
        connection.adapters.register_loader("interval", TextLoader)
        self.statistics = Statistics()
        self.script: list[str] = []
        """The statements that the current state of the database depends on."""
        self._warnings: list[str] = []
        connection.add_notice_handler(self._record_warning)

    def _record_warning(self, notice: psycopg.errors.Diagnostic) -> None:
        # An assertion-enabled server reports leaks and overwritten memory as warnings.
        if notice.severity_nonlocalized == "WARNING":
            self._warnings.append(notice.message_primary or "")

    def execute_setup(self, statement: str) -> None:
        """Runs a statement that must succeed and that later statements depend on."""
        try:
            self.connection.execute(statement)
        except psycopg.Error as error:
            raise FindingError(f"SQLSTATE {error.sqlstate}: {error}", statement) from error
        self.script.append(statement)

    def try_setup(self, statement: str) -> bool:
        """The same for a statement whose input may be rejected. Returns whether it succeeded."""
        succeeded = not isinstance(self.run_query(statement), psycopg.Error)
        if succeeded:
            self.script.append(statement)
        return succeeded

    def run_query(self, statement: str) -> Rows | psycopg.Error:
        """Returns the rows of the last result that has columns, or the error that rejected the input."""
        rows: Rows = []
        self._warnings.clear()
        try:
            cursor = self.connection.execute(statement)
            while True:
                if cursor.description:
                    rows = cursor.fetchall()
                if not cursor.nextset():
                    break
        except psycopg.Error as error:
            # An error with a position is the parser's: the statement, or one that it runs, is invalid SQL.
            has_position = error.diag.statement_position or error.diag.internal_position
            if has_position or not (error.sqlstate or "").startswith(INPUT_ERRORS):
                raise FindingError(f"SQLSTATE {error.sqlstate}: {error}", statement) from error
            self.statistics.errors[error.diag.message_primary or ""] += 1
            return error
        if self._warnings:
            raise FindingError(f"WARNING: {self._warnings[0]}", statement)
        self.statistics.success_count += 1
        self.statistics.functions |= find_function_names([statement])
        return rows
