"""An array column that is NULL in every row, and so has no known length."""

import pytest

SOURCE = "SELECT id, id / 2 AS x, NULL::float8[] AS unset, id % 2 AS w FROM generate_series(0, 3) id"


@pytest.mark.parametrize("method", ["kmeans(2, missing => 'mean')", "em(2, missing => 'marginalize')"])
def test_with_array_that_is_null_in_every_row(session, method):
    query = f"SELECT cluster FROM cluster.assign('{SOURCE}', cluster.{method}, weight => 'w') ORDER BY id"
    assert session.execute(query).fetchall() == [(1,), (1,), (2,), (2,)]


def test_start_gives_the_length_of_an_array_that_is_null_in_a_partition(session):
    query = """
        SELECT cluster.label((x, y), cluster.kmeans(start => '{{0,0,0},{9,0,0}}', missing => 'mean'))
               OVER (PARTITION BY y IS NULL ORDER BY x)
        FROM (VALUES (0, '{1,1}'::int[]), (9, '{1,1}'), (0, NULL), (9, NULL)) v(x, y) ORDER BY y, x
    """
    assert session.execute(query).fetchall() == [(1,), (2,), (1,), (2,)]


START_METHOD = "cluster.kmeans(start => '{{0,0,0},{9,0,0}}', missing => 'mean')"
START_SOURCE = "SELECT id, id % 2 * 9 AS x, NULL::int[] AS unset, 1 AS g FROM generate_series(0, 3) id"


def test_start_gives_the_length_of_a_null_array_in_groups(session):
    query = f"SELECT cluster FROM cluster.assign(%s, {START_METHOD}, group_by => '{{g}}') ORDER BY id"
    assert session.execute(query, [START_SOURCE]).fetchall() == [(1,), (2,), (1,), (2,)]


def test_start_gives_the_length_of_a_null_array_in_a_window_aggregate(session):
    query = f"""
        SELECT cluster.predict(cluster.fit((x, unset), {START_METHOD}) OVER (), (x, '{{0,0}}'::int[]))
        FROM ({START_SOURCE}) s ORDER BY id
    """
    assert session.execute(query).fetchall() == [(1,), (2,), (1,), (2,)]


def test_start_gives_the_length_of_a_null_array_in_a_refresh(session):
    for _ in range(2):
        session.execute(
            f"SELECT * FROM cluster.refresh('pg_temp.null_array', %s, {START_METHOD}, exclude => '{{g}}')",
            [START_SOURCE],
        )
        assert session.execute("SELECT cluster FROM null_array ORDER BY id").fetchall() == [
            (1,),
            (2,),
            (1,),
            (2,),
        ]


def test_refresh_compares_fits_of_an_array_that_is_null_in_every_row(session):
    for row_count in (2, 5):
        source = f"SELECT id, NULL::int[] AS unset FROM generate_series(1, {row_count}) id"
        method = "cluster.agglomerative(7, missing => 'mean')"
        query = f"SELECT rows FROM cluster.refresh('pg_temp.compared', %s, {method})"
        assert session.execute(query, [source]).fetchone() == (row_count,)
