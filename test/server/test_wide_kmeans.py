"""The k-means search for large inputs with many dimensions."""

import pytest

from backend import fetch_scalar

CREATE_VECTORS = """
    CREATE TEMP TABLE vectors AS
    SELECT id, ARRAY(SELECT (hashint4(id % 400 * 1000 + j) % 100 + hashint4(-id * 1000 - j) % 60)::real
                     FROM generate_series(1, 64) j) AS embedding
    FROM generate_series(1, 4000) id
"""


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_finds_the_groups_and_labels_equal_predict_in_any_row_order(session, metric):
    session.execute(CREATE_VECTORS)
    method = f"cluster.kmeans(400, metric => '{metric}')"
    query = f"""
        SELECT count(*) FILTER (WHERE cluster <> cluster.predict(
                   (SELECT cluster.fit_from('TABLE vectors ORDER BY id DESC', {method})), v)),
               (cluster.agreement(id % 400, cluster)).adjusted_rand
        FROM cluster.assign('vectors', {method}) JOIN vectors v USING (id)
    """
    mismatch_count, adjusted_rand = session.execute(query).fetchone()
    assert mismatch_count == 0
    assert adjusted_rand > 0.99


def test_iteration_options_refine_the_result(session):
    session.execute(CREATE_VECTORS)
    objectives = [
        fetch_scalar(
            session,
            f"SELECT objective FROM cluster.info(cluster.fit_from('vectors', cluster.kmeans(200{options})))",
        )
        for options in ("", ", tolerance => 0")
    ]
    assert objectives[1] <= objectives[0] * (1 + 1e-12)


def test_start_keeps_the_order_of_its_centers(session):
    session.execute(CREATE_VECTORS)
    start = "(SELECT array_agg(embedding::float8[] ORDER BY id) FROM vectors WHERE id <= 400)"
    query = f"""
        SELECT count(*) FROM cluster.assign('vectors', cluster.kmeans(start => {start}))
        WHERE cluster = (id - 1) % 400 + 1
    """
    assert fetch_scalar(session, query) == 4000
