"""Runs the statement generator on a fixed range of seeds. `make generate` runs it for longer."""

import pytest

from generator.calls import FUNCTIONS_QUERY
from generator.methods import OPTIONS
from generator.properties import PROPERTIES
from generator.runner import Runner
from generator.scoring_checks import SWITCH_VALUES, TO_SQL
from generator.session import FindingError

SEEDS = range(100)


@pytest.fixture
def runner(new_database, open_session):
    return Runner(open_session(new_database()))


def test_fixed_seeds_have_no_finding(runner):
    for seed in SEEDS:
        if findings := runner.run_seed(seed):
            pytest.fail(str(findings[0]), pytrace=False)

    statistics = runner.session.statistics
    assert statistics.success_count > 2 * statistics.errors.total()
    functions = {name for (name,) in runner.session.connection.execute(FUNCTIONS_QUERY)}
    assert functions - statistics.functions == set()
    assert set(runner.methods) - statistics.fitted_methods == set()
    names = ["rules", "binary round trip", TO_SQL, SWITCH_VALUES, *(checked.name for checked in PROPERTIES)]
    assert [name for name in names if statistics.properties[name] < 5] == []


def test_every_option_has_generator(runner):
    parameters = {name for names in runner.methods.values() for name in names}
    assert parameters == {key.rpartition(".")[2] for key in OPTIONS}


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DO $$ BEGIN RAISE internal_error; END $$", "XX000"),
        ("DO $$ BEGIN RAISE WARNING 'leak'; END $$", "WARNING: leak"),
        ("SELECT pg_terminate_backend(pg_backend_pid())", "SQLSTATE"),
    ],
)
def test_failures_are_findings(runner, statement, message):
    with pytest.raises(FindingError, match=message):
        runner.session.run_query(statement)
