"""The history table of a target, and cluster.moves between two runs."""

import itertools
import random
from collections import Counter

import pytest
from psycopg.errors import (
    AmbiguousColumn,
    DuplicateTable,
    InsufficientPrivilege,
    InvalidParameterValue,
    ObjectNotInPrerequisiteState,
)

from backend import fetch_scalar
from targets import PEOPLE, fetch_rows, run_refresh

VALID_ROWS = """
    SELECT id, cluster FROM seg_history, (SELECT max(started_at) AS t FROM seg_runs WHERE run = {}) r
    WHERE t >= valid_from AND t < coalesce(valid_to, 'infinity') ORDER BY id
"""
ASSIGNMENTS = "SELECT id, cluster FROM seg ORDER BY id"


@pytest.fixture
def people(session):
    with session.transaction(force_rollback=True):
        session.execute(PEOPLE)
        yield session


def change_people(session, generator):
    """Some rows move, change shop, lose a value, leave or return."""
    session.execute("CREATE TABLE IF NOT EXISTS everyone AS TABLE people")
    for statement in [
        "UPDATE people SET x = mod(x::int + 100, 300) WHERE id = ANY (%s)",
        "UPDATE people SET shop = nullif(shop, 1) WHERE id = ANY (%s)",
        "UPDATE people SET y = CASE WHEN y IS NULL THEN 1 END WHERE id = ANY (%s)",
        "DELETE FROM people WHERE id = ANY (%s)",
        "INSERT INTO people SELECT * FROM everyone WHERE id = ANY (%s) AND id NOT IN (SELECT id FROM people)",
    ]:
        session.execute(statement, [generator.sample(range(1, 41), 12)])


def count_moves(before, after, is_grouped):
    """The definition of cluster.moves, for two dictionaries from key to group and cluster."""
    counts = Counter()
    for key in before.keys() | after.keys():
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        change = (
            "added" if not old else "removed" if not new else "moved" if old[0] == new[0] else "regrouped"
        )
        counts[old and old[1], new and new[1], change, (new or old)[0] if is_grouped else None] += 1
    return counts


def fetch_moves(session, from_run, to_run):
    query = """
        SELECT from_cluster, to_cluster, change, (group_key ->> 'shop')::int, rows
        FROM cluster.moves('seg', %s, %s)
    """
    return Counter({row[:4]: row[4] for row in session.execute(query, [from_run, to_run])})


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("key", ["id", "id::text", "ARRAY[id]", "id::numeric"])
def test_history_and_moves_agree_with_snapshots(people, key, is_grouped):
    generator = random.Random(key)
    source = f"SELECT {key} AS id, shop, x, y FROM people"
    options = "history => true, max_moved => 1, " + (
        "group_by => '{shop}'" if is_grouped else "exclude => '{shop}'"
    )
    snapshots, states = [], [{}]
    for run_index in range(5):
        run_refresh(people, "" if run_index else options, source)
        snapshots.append(fetch_rows(people, ASSIGNMENTS))
        rows = fetch_rows(people, f"SELECT id::text, {'shop' if is_grouped else '0'}, cluster FROM seg")
        states.append({row[0]: row[1:] for row in rows})
        change_people(people, generator)
    for run, snapshot in enumerate(snapshots, 1):
        assert fetch_rows(people, VALID_ROWS.format(run)) == snapshot
    for from_run, to_run in itertools.combinations_with_replacement(range(1, 6), 2):
        assert fetch_moves(people, from_run, to_run) == count_moves(
            states[from_run], states[to_run], is_grouped
        )
    assert fetch_moves(people, 0, 3) == count_moves({}, states[3], is_grouped)
    assert fetch_rows(people, "SELECT * FROM cluster.moves('seg')") == fetch_rows(
        people, "SELECT * FROM cluster.moves('seg', 4, 5)"
    )


def test_history_can_be_switched_on_and_off(people):
    generator = random.Random(1)
    snapshots = []
    for options in ["", "", "history => true", "", "history => false", "", "history => true", ""]:
        run_refresh(people, options)
        snapshots.append(fetch_rows(people, ASSIGNMENTS))
        assert fetch_scalar(people, "SELECT to_regclass('seg_history') IS NOT NULL") == (len(snapshots) >= 3)
        change_people(people, generator)
    for run, snapshot in enumerate(snapshots, 1):
        valid_rows = fetch_rows(people, VALID_ROWS.format(run))
        assert len(set(valid_rows)) == len(valid_rows)
        assert valid_rows == snapshot if run in (3, 4, 7, 8) else set(valid_rows) < set(snapshot)
    assert fetch_moves(people, 3, 8)
    assert fetch_moves(people, 1, 2)
    for runs in [(1, 3), (4, 6)]:
        with pytest.raises(ObjectNotInPrerequisiteState, match="history => true"), people.transaction():
            fetch_moves(people, *runs)


def test_unchanged_rows_add_no_history(people):
    for _ in range(2):
        run_refresh(people, "history => true")
    assert fetch_rows(people, "SELECT count(*), count(valid_to) FROM seg_history") == [(300, 0)]


def test_reset_target_closes_its_history(people):
    run_refresh(people, "history => true")
    people.execute("DROP TABLE seg, seg_clusters, seg_runs CASCADE")
    run_refresh(people, "history => true")
    assert fetch_rows(people, "SELECT count(*), count(valid_to) FROM seg_history") == [(600, 300)]


@pytest.mark.parametrize("runs", [(2, 1), (-1, 3), (0, 1), (1, 3), (3, 4), (3, 5)])
def test_moves_rejects_unknown_runs(people, runs):
    for _ in range(3):
        run_refresh(people, "history => true, keep_runs => 2")
    with pytest.raises(InvalidParameterValue):
        fetch_moves(people, *runs)


def test_name_conflicts_matter_only_with_history(people):
    people.execute("CREATE TABLE seg_history (note text)")
    source = "SELECT id AS valid_to, x FROM people"
    with pytest.raises(DuplicateTable), people.transaction():
        run_refresh(people, "history => true")
    run_refresh(people, "key => 'valid_to'", source)
    with pytest.raises(AmbiguousColumn):
        run_refresh(people, "history => true", source)


def test_history_has_owner_and_privileges_of_target(people):
    people.execute("""
        CREATE ROLE history_owner; CREATE ROLE history_job; CREATE ROLE history_reader; CREATE ROLE outsider;
        GRANT CREATE ON SCHEMA public TO history_owner; GRANT SELECT ON people TO PUBLIC;
        SET LOCAL ROLE history_owner
    """)
    run_refresh(people)
    people.execute("""
        GRANT ALL ON seg, seg_clusters, seg_runs TO history_job;
        GRANT SELECT (id, since) ON seg TO history_reader;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO outsider;
        SET LOCAL ROLE history_job
    """)
    run_refresh(people, "history => true")
    assert run_refresh(people, source="SELECT id, x, y FROM people WHERE id > 1").rows_removed == 1
    assert (
        fetch_scalar(people, "SELECT tableowner::text FROM pg_tables WHERE tablename = 'seg_history'")
        == "history_owner"
    )
    people.execute("SET LOCAL ROLE history_reader")
    assert fetch_rows(people, "SELECT count(id), count(valid_to) FROM seg_history") == [(300, 1)]
    for role, column in [("history_reader", "cluster"), ("outsider", "id")]:
        with pytest.raises(InsufficientPrivilege), people.transaction():
            people.execute(f"SET LOCAL ROLE {role}; SELECT {column} FROM seg_history")


def test_history_of_target_with_row_security_hides_its_rows(people):
    run_refresh(people)
    people.execute("""
        CREATE ROLE history_tenant; GRANT SELECT ON seg TO history_tenant;
        ALTER TABLE seg ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON seg USING (id = 1)
    """)
    run_refresh(people, "history => true")
    people.execute("SET LOCAL ROLE history_tenant")
    assert fetch_scalar(people, "SELECT count(*) FROM seg_history") == 0
