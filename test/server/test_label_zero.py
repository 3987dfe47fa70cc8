"""The label 0 is noise under a density method, a class under any other, and an error without a method."""

import psycopg
import pytest

from backend import fetch_scalar

# Classes 0 and 1 overlap, so the silhouette is much higher without class 0.
TABLE = """
    CREATE TEMP TABLE labeled AS
    SELECT id, id % 3 AS g, (id % 3 = 2)::int * 20 + sin(id) AS x FROM generate_series(1, 300) id
"""
QUERIES = {
    "quality": "SELECT (cluster.quality(x, {arguments})).silhouette FROM labeled",
    "silhouette": "SELECT avg(s) FROM (SELECT cluster.silhouette(x, {arguments}) OVER () FROM labeled) w(s)",
}
pytestmark = pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)


@pytest.mark.parametrize("is_model", [False, True])
@pytest.mark.parametrize(
    ("method", "is_noise"),
    [
        ("kmeans(2)", False),
        ("em(2)", False),
        ("agglomerative(2)", False),
        ("dbscan(1)", True),
        ("hdbscan()", True),
    ],
)
def test_method_decides_meaning_of_zero(session, query, method, is_noise, is_model):
    session.execute(TABLE)
    argument = f"(SELECT cluster.fit(x, cluster.{method}) FROM labeled)" if is_model else f"cluster.{method}"
    as_class, as_noise = (fetch_scalar(session, query.format(arguments=g)) for g in ("g + 1", "nullif(g, 0)"))
    assert as_noise > as_class + 0.5
    actual = fetch_scalar(session, query.format(arguments=f"g, {argument}"))
    assert actual == pytest.approx(as_noise if is_noise else as_class)


@pytest.mark.parametrize("label_type", ["integer", "bigint", "numeric", "float8"])
def test_zero_without_method_gives_both_remedies(session, query, label_type):
    session.execute(TABLE)
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"label::text.*nullif\(label, 0\)"):
        session.execute(query.format(arguments=f"g::{label_type}"))


@pytest.mark.parametrize("label", ["g::text", "g > 0", "g - 3"])
def test_other_labels_need_no_method(session, query, label):
    session.execute(TABLE)
    expected = fetch_scalar(session, query.format(arguments=f"({label})::text || 'x'"))
    assert fetch_scalar(session, query.format(arguments=label)) == pytest.approx(expected)
