"""Rules for clusters that are narrower than a bin of the rule search."""

from backend import fetch_scalar


def test_each_of_many_intervals_gets_an_exact_rule(session):
    """With 128 bins, one bin holds over 200 of these clusters."""
    session.execute(
        "CREATE TEMP TABLE intervals AS"
        " SELECT id, id / 3 * 10 + id % 3 * 0.1::float8 AS x FROM generate_series(0, 89999) id"
    )
    session.execute(
        "CREATE TEMP TABLE rules AS SELECT r.*"
        " FROM cluster.fit_from('intervals', cluster.dbscan(1, 2, scale => 'none')) m,"
        " cluster.rules('intervals', m) r"
    )
    assert fetch_scalar(session, "SELECT count(*) FROM rules WHERE precision = 1 AND recall = 1") == 30_000
    for (rule,) in session.execute("SELECT rule FROM rules WHERE cluster % 3000 = 1").fetchall():
        assert fetch_scalar(session, f"SELECT count(*) FROM intervals WHERE {rule}") == 3
