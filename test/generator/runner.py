"""Runs the statements of one seed: a table, a method, the properties, and a sample of the calls."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import psycopg

from backend import Connection
from generator.bindings import Bindings, make_bindings
from generator.calls import CALLS
from generator.checks import check_binary_round_trip, check_property, check_rules
from generator.column_types import FEATURE_TYPES, ColumnType
from generator.methods import METHODS_QUERY, generate_method
from generator.properties import PROPERTIES
from generator.scoring_checks import check_switch_values, check_to_sql
from generator.session import FindingError, Session
from generator.tables import Table, generate_table

METHOD_ATTEMPTS = 3
CALL_PROBABILITY = 0.3
# For a call that is documented to reject the method, or that has no model.
INVALID_CALL_PROBABILITY = 0.03

MISSING_FEATURE_ERRORS = (
    psycopg.NotSupportedError,
    psycopg.errors.UndefinedFile,
    psycopg.errors.UndefinedObject,
)

SOURCES = ("'source'", "'source'::regclass", "'SELECT * FROM source'")

# Maps the arguments of SET to the probability that they are in effect for a seed.
SETTINGS = {
    "work_mem = '64kB'": 0.25,
    "enable_hashagg = off": 0.25,
    "enable_sort = off": 0.25,
    "DateStyle = 'SQL, DMY'": 0.25,
    "TimeZone = 'Asia/Kathmandu'": 0.25,
    "IntervalStyle = sql_standard": 0.25,
    "parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0": 0.04,
}


@dataclass(frozen=True)
class Finding:
    seed: int
    message: str
    script: str

    def __str__(self) -> str:
        header = f"seed {self.seed}: {self.message}".replace("\n", "\n-- ")
        return f"-- {header}\n{self.script}"


class Runner:
    """Creates types and extensions in the schema `public`, so `connection` needs a database of its own."""

    def __init__(self, connection: Connection) -> None:
        self.session = Session(connection)
        self.session.execute_setup("CREATE EXTENSION IF NOT EXISTS pg_clustering")
        self.methods: dict[str, dict[str, str]] = dict(connection.execute(METHODS_QUERY).fetchall())
        self._unavailable_types = [item for item in FEATURE_TYPES if not self._try_create_type(item)]
        self._preamble = self.session.script

    def _try_create_type(self, column_type: ColumnType) -> bool:
        try:
            if column_type.definition:
                self.session.execute_setup(column_type.definition)
        except FindingError as error:
            if not isinstance(error.__cause__, MISSING_FEATURE_ERRORS):
                raise
            return False
        return True

    def run_seed(self, seed: int) -> list[Finding]:
        self.session.script = [*self._preamble]
        findings = []
        try:
            for check in self._generate_checks(Random(seed)):
                try:
                    check()
                except FindingError as error:
                    findings.append(self._make_finding(seed, error))
                    if self.session.connection.broken:
                        break
        except FindingError as error:
            findings.append(self._make_finding(seed, error))
        return findings

    def _make_finding(self, seed: int, error: FindingError) -> Finding:
        message, *statements = error.args
        lines = (
            f"{line}\n" if line[0] == "\\" else f"{line};\n" for line in self.session.script + statements
        )
        return Finding(seed, message, "".join(lines))

    def _create_table(self, random: Random) -> tuple[Table, Bindings]:
        settings = "".join(
            f"SET {setting}; " for setting, probability in SETTINGS.items() if random.random() < probability
        )
        self.session.execute_setup(
            "RESET ALL; SET client_min_messages = warning; SET statement_timeout = '120s'; SET jit = off;\n"
            f"{settings}SET search_path = generated, public;\n"
            "DROP SCHEMA IF EXISTS generated CASCADE; CREATE SCHEMA generated;\n"
            "CREATE TABLE previous (model cluster.model);\n"
            "CREATE TABLE arguments (method cluster.method, model cluster.model)"
        )
        table = generate_table(random, self._unavailable_types)
        self.session.execute_setup(table.script)
        bindings = make_bindings(
            [column.identifier for column in table.features],
            [column.identifier for column in table.features if not column.type.is_category],
            table.key_type.returned_as,
            is_weighted=random.random() < 0.35,
        )
        return table, bindings

    def _generate_checks(self, random: Random) -> Iterator[Callable[[], object]]:
        session = self.session
        table, bindings = self._create_table(random)
        fit = bindings.format_statement("cluster.fit_from('source', method, {columns})")
        session.try_setup(f"INSERT INTO previous SELECT {fit} FROM cluster.kmeans(3) method")
        for _ in range(METHOD_ATTEMPTS):
            method = generate_method(random, table, self.methods)
            if not session.try_setup(
                f"DELETE FROM arguments; INSERT INTO arguments SELECT {method.format_sql()}"
            ):
                continue
            session.try_setup(f"UPDATE arguments SET model = {fit}")
            has_model = session.run_query("SELECT model IS NOT NULL FROM arguments") == [(True,)]
            # On no rows, the server never calls an aggregate or a window function, so neither can fail.
            properties = [
                checked
                for checked in PROPERTIES
                if method.name in (checked.methods or self.methods)
                and (has_model or (table.row_count > 0 and not checked.needs_model))
            ]
            yield from (partial(check_property, session, bindings, checked) for checked in properties)
            if has_model:
                session.statistics.fitted_methods.add(method.name)
                # A model of half of the rows meets unseen categories and values outside its range.
                subset_fit = fit.replace("'source'", f"'TABLE source LIMIT {table.row_count // 2}'")
                if random.random() < 0.4 and session.try_setup(
                    f"UPDATE arguments SET model = coalesce({subset_fit}, model)"
                ):
                    for checked in properties:
                        if "a.method" not in checked.expected + checked.actual:
                            yield partial(check_property, session, bindings, checked)
                yield partial(check_rules, session, bindings, random.choice((1, 3, 10)))
                yield partial(check_binary_round_trip, session)
                # A generator of their own keeps these checks from changing the statements of a seed.
                scoring_random = Random(method.format_sql())
                yield partial(check_to_sql, session, bindings, table, scoring_random)
                yield partial(check_switch_values, session, bindings, table, scoring_random)
            yield from self._generate_calls(random, table, bindings, method.name if has_model else None)
            if has_model:
                return

    def _generate_calls(
        self, random: Random, table: Table, bindings: Bindings, fitted_method: str | None
    ) -> Iterator[Callable[[], object]]:
        if random.random() < 0.1:
            self.session.execute_setup("SET cluster.max_memory = '1MB'")
        identifiers = ", ".join(f"t.{column.identifier}" for column in table.features)
        # With one feature, the parentheses make no row.
        features = random.choice(("f", "f", f"({identifiers})"))
        bindings = replace(bindings, features=features, source=random.choice(SOURCES))
        for call in CALLS:
            is_valid = fitted_method in (call.methods or self.methods)
            # Few seeds can make a call that accepts only one method.
            probability = 1 if len(call.methods) == 1 else CALL_PROBABILITY
            if random.random() < (probability if is_valid else INVALID_CALL_PROBABILITY):
                statement = bindings.format_statement(call.template, option=random.choice(call.options))
                yield partial(self.session.run_query, statement)
        self.session.execute_setup("RESET cluster.max_memory")
