"""Values that differ only beyond the precision of a double or of its usual text."""

import pytest

from backend import fetch_scalar


@pytest.mark.parametrize("weight", ["1", "1 + id % 3", "id / 7.0"])
def test_bisecting_keeps_rows_that_scale_to_one_point_together(session, weight):
    # Beside 3e38 and -1e38, the small values are all the same point.
    source = f"""
        SELECT id, CASE id WHEN 1 THEN 3e38 WHEN 2 THEN -1e38 ELSE id END::float8 AS x, {weight} AS w
        FROM generate_series(1, 40) id
    """
    query = """
        SELECT count(DISTINCT cluster)
        FROM cluster.assign(%s::text, cluster.divisive(10, strategy => 'bisecting'), weight => 'w')
    """
    assert fetch_scalar(session, query, source) == 3


@pytest.mark.parametrize("values", [(2.0**62, 2.0**62 + 1024), (1e-7 / 3, 1e-7 / 3 * (1 + 2**-52))])
def test_rule_literal_identifies_a_very_large_or_small_value(session, values):
    rows = "SELECT id, (%s::float8[])[id %% 2 + 1] AS x FROM generate_series(1, 20) id"
    session.execute("CREATE TEMP TABLE extreme (id int, x float8)")
    session.execute(f"INSERT INTO extreme {rows}", [list(values)])
    # Without the feature type, a difference in the last bit is rounding noise.
    method = """cluster.kmeans(2, feature_types => '{"x": "numeric"}')"""
    rules = session.execute(
        f"SELECT rule FROM cluster.rules('extreme', cluster.fit_from('extreme', {method}))"
    ).fetchall()
    counts = [fetch_scalar(session, f"SELECT count(*) FROM extreme WHERE {rule}") for (rule,) in rules]
    assert counts == [10, 10]
