"""The selection of k, on seeded data whose number of clusters is known by construction."""

import math
import random

import pytest

from backend import fetch_scalar
from clients import collect_notices

METHODS = ("kmeans", "kmedoids", "fcm", "em", "agglomerative", "divisive")
NO_CLUSTERS = "no clear clusters"
DISTRIBUTIONS = {
    "normal": lambda generator: generator.gauss(),
    "uniform": lambda generator: generator.random(),
    "skewed": lambda generator: generator.lognormvariate(0, 1),
    "count": lambda generator: math.floor(generator.expovariate(0.7)),
    "rounded": lambda generator: 5 * round(generator.gauss(0, 1.5)),
    "flag": lambda generator: generator.random() < 0.4,
    "category": lambda generator: generator.choice("aabcd"),
}
TRIANGLE = ((0, 0), (10, 10), (20, 0))


def load_rows(session, rows):
    """Creates the table `t`, with the key `id` and the columns `x0`, `x1` and so on."""
    types = {bool: "boolean", str: "text"}
    columns = ", ".join(f"x{j} {types.get(type(value), 'float8')}" for j, value in enumerate(rows[0]))
    session.execute(f"DROP TABLE IF EXISTS pg_temp.t; CREATE TEMP TABLE t (id integer, {columns})")
    with session.cursor().copy("COPY t FROM STDIN") as copy:
        for index, row in enumerate(rows):
            copy.write_row((index, *row))


def generate_blobs(centers, cluster_size, seed=0):
    """Row i is a standard normal deviate from center i modulo the number of centers."""
    generator = random.Random(seed)
    return [[generator.gauss(x) for x in center] for _ in range(cluster_size) for center in centers]


def generate_independent(kinds, row_count, seed=0):
    generator = random.Random(seed)
    return [[DISTRIBUTIONS[kind](generator) for kind in kinds] for _ in range(row_count)]


def generate_continuum(row_count):
    """Recency, frequency and spend that depend on each other, and have no clusters."""
    generator = random.Random(0)
    frequencies = [math.ceil(generator.expovariate(0.4)) for _ in range(row_count)]
    return [
        [f, math.floor(generator.expovariate(f / 150)), f * generator.lognormvariate(6, 0.5)]
        for f in frequencies
    ]


def fit_k(session, method="kmeans()", arguments="", source="t"):
    query = f"SELECT k FROM cluster.info(cluster.fit_from(%s, cluster.{method}{arguments}))"
    return fetch_scalar(session, query, source)


def fetch_choice(session, method="kmeans()", ks="{1,2,3,4,5,6}"):
    query = f"SELECT k, verdict, reason FROM cluster.choose_k('t', cluster.{method}, %s) WHERE best"
    return session.execute(query, [ks]).fetchone()


def compute_agreement(session, method, cluster_count, row_count):
    """The adjusted Rand index between the fit and the clusters of generate_blobs, over its rows."""
    query = f"""SELECT (cluster.agreement(mod(id, {cluster_count}), cluster)).adjusted_rand
                FROM cluster.assign('t', cluster.{method}) WHERE id < {row_count}"""
    return fetch_scalar(session, query)


@pytest.mark.parametrize(
    ("kinds", "method"),
    [
        (("normal", "normal", "flag", "category"), "kmedoids(metric => 'gower')"),
        (("flag",) * 4, "kmeans()"),
        (("skewed",) * 3, "kmeans()"),
        (("skewed", "rounded"), "em()"),
        (("rounded",), "agglomerative()"),
    ],
)
def test_independent_columns_have_no_clusters(session, kinds, method):
    load_rows(session, generate_independent(kinds, 600))
    assert fetch_choice(session, method, "{1,2,3}")[:2] == (1, NO_CLUSTERS)


def test_generated_independent_columns_have_no_clusters(session):
    ks = []
    for seed in range(20):
        generator = random.Random(seed)
        kinds = generator.choices(list(DISTRIBUTIONS), k=generator.choice([1, 2, 3, 6]))
        load_rows(session, generate_independent(kinds, generator.choice([60, 200, 600]), seed))
        ks.append(fit_k(session))
    assert ks.count(1) >= 19


def test_dependent_categories_form_clusters(session):
    load_rows(session, [[f"plan{i % 3}", f"channel{i % 3}"] for i in range(300)])
    assert fetch_choice(session, ks="{2,3}")[:2] == (3, "separated clusters")


@pytest.mark.parametrize(
    "centers",
    [
        [(0,), (6,)],
        [(0,), (8,), (16,), (24,)],
        [(0, 0), (8, 0), (16, 0)],
        [(x, y) for x in (0, 8, 16) for y in (0, 8, 16)],
    ],
    ids=["two on a line", "four on a line", "beside a noise column", "grid"],
)
def test_clusters_in_independent_columns_are_found(session, centers):
    load_rows(session, generate_blobs(centers, 80))
    assert fit_k(session) == len(centers)


def test_noise_column_that_masks_clusters_is_attenuated(session):
    load_rows(session, generate_blobs([(0, 0), (10, 0)], 100))
    notices = collect_notices(session)
    assert (fit_k(session), notices) == (2, [])
    load_rows(session, generate_blobs([(10 * x, 0) for x in range(5)], 100))
    assert fit_k(session) == 5
    assert notices == ['reduced the weight of "x1", whose noise masks the clusters of the other features']
    query = "SELECT array_agg(size) FROM cluster.clusters(cluster.fit_from(%s, cluster.kmeans()))"
    assert session.execute(query, ["t"]).fetchone() == ([100] * 5,)


def test_extreme_outlier_costs_the_other_rows_no_precision(session):
    load_rows(session, [*generate_blobs(TRIANGLE, 60), [1e12, 5]])
    query = """
        SELECT max(abs(distance - cluster.distance((SELECT cluster.fit_from('t', cluster.kmeans())), t)))
        FROM cluster.assign('t', cluster.kmeans()) JOIN t USING (id) WHERE x0 < 1e6
    """
    assert fetch_scalar(session, query) < 1e-12


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("outlier", [[300, 300], [1e6, 5]])
def test_outlier_changes_neither_k_nor_the_clusters(session, method, outlier):
    load_rows(session, [*generate_blobs(TRIANGLE, 60), outlier])
    assert fit_k(session, f"{method}()") == 3
    assert compute_agreement(session, f"{method}()", 3, 180) == 1
    mismatch_query = f"""SELECT count(*) FROM cluster.assign('t', cluster.{method}()) a
                         JOIN cluster.assign('t', cluster.fit_from('t', cluster.{method}())) b USING (id)
                         WHERE (a.cluster = b.cluster) IS NOT TRUE"""
    assert fetch_scalar(session, mismatch_query) == 0


def test_rescaled_model_keeps_its_column_decisions(session):
    query = """SELECT decisions::text
               FROM cluster.info(cluster.fit_from('SELECT *, id AS customer_id FROM t', cluster.kmeans()))"""
    load_rows(session, [*generate_blobs(TRIANGLE, 60), [300, 300]])
    assert "customer_id" in fetch_scalar(session, query)


def test_gower_with_missing_values_and_an_outlier(session):
    rows = [*generate_blobs(TRIANGLE, 100), [3000, 5]]
    for row in rows[5::10]:
        row[1] = None
    load_rows(session, rows)
    assert fit_k(session, "kmedoids(metric => 'gower')") == 3


def test_refresh_keeps_the_clusters_beside_an_outlier(session):
    load_rows(session, [*generate_blobs(TRIANGLE, 60), [300, 300]])
    query = """SELECT (cluster.info(model)).k, coalesce(rows_moved, 0)
               FROM cluster.refresh('pg_temp.segments', 't', cluster.kmeans())"""
    assert session.execute(query).fetchone() == (3, 0)
    session.execute("UPDATE t SET x0 = x0 + 0.01 WHERE id % 2 = 0")
    assert session.execute(query).fetchone() == (3, 0)


def test_small_distant_group_is_a_cluster(session):
    notices = collect_notices(session)
    load_rows(session, generate_blobs(TRIANGLE, 200) + generate_blobs([(90, 60)], 15))
    assert fit_k(session) == 4
    assert not any("ignored" in notice for notice in notices)


def test_dendrogram_omits_an_outlier_only_if_k_is_selected(session):
    load_rows(session, [*generate_blobs(TRIANGLE, 10), [300, 300]])
    query = (
        "SELECT cluster.plot_dendrogram('SELECT id + 7000 AS id, x0, x1 FROM t', cluster.agglomerative(%s))"
    )
    for k, expected_count in ((None, 30), (4, 31)):
        plot = fetch_scalar(session, query, k)
        assert [i for i in range(31) if f">{7000 + i}<" in plot] == list(range(expected_count))


@pytest.mark.parametrize("method", ["kmeans()", "em()"])
@pytest.mark.parametrize("weight", ["1 / 600.0", "1e6", "1 + id * 7 % 20"])
def test_scale_of_weights_does_not_change_k(session, method, weight):
    source = f"SELECT *, {weight} AS w FROM t"
    load_rows(session, generate_blobs(TRIANGLE, 100))
    assert fit_k(session, method, ", weight => 'w'", source) == 3
    load_rows(session, generate_independent(("normal", "uniform"), 300))
    assert fit_k(session, method, ", weight => 'w'", source) == 1


@pytest.mark.parametrize("transform", [lambda x: math.exp(0.6 * x), round], ids=["skewed", "rounded"])
def test_mixture_adds_no_components_for_skew_or_rounding(session, transform):
    load_rows(session, [list(map(transform, row)) for row in generate_blobs([(0, 0), (5, 5)], 700)])
    assert fit_k(session, "em()") == 2


def test_mixture_finds_crossing_clusters(session):
    rows = generate_blobs([(0, 0)] * 2, 300)
    load_rows(session, [[5 * x, y] if i % 2 else [x, 5 * y] for i, (x, y) in enumerate(rows)])
    k, verdict, reason = fetch_choice(session, "em()", "{1,2,3}")
    assert (k, verdict) == (2, "overlapping clusters")
    assert "BIC" in reason
    load_rows(session, [[x, 3 * x + y] for x, y in rows])
    assert fit_k(session, "em()") == 1


def test_continuum_has_the_same_k_for_every_resample(session):
    load_rows(session, generate_continuum(800))
    sources = [f"SELECT * FROM t WHERE id % 5 <> {remainder}" for remainder in range(5)]
    assert {fit_k(session, "kmeans(transform => 'auto')", source=source) for source in sources} == {5}
    k, verdict, reason = fetch_choice(session)
    assert (k, verdict) == (5, NO_CLUSTERS)
    assert "continuum" in reason
    assert reason in fetch_scalar(session, "SELECT cluster.plot_choose_k('t', cluster.kmeans(), '{4,5}')")


def test_best_is_the_nearest_of_ks(session):
    load_rows(session, generate_blobs(TRIANGLE, 50))
    k, _, reason = fetch_choice(session, ks="{4,9}")
    assert k == 4
    assert reason.startswith("3 is")


def test_wide_points(session):
    generator = random.Random(0)
    load_rows(session, generate_blobs([[generator.gauss() for _ in range(80)] for _ in range(6)], 50))
    assert fit_k(session) == 6
    load_rows(session, generate_independent(("normal",) * 80, 300))
    assert fit_k(session) == 1


def test_each_group_has_its_own_k(session):
    groups = {"two": TRIANGLE[:2], "three": TRIANGLE}
    load_rows(
        session, [[name, *row] for name, centers in groups.items() for row in generate_blobs(centers, 40)]
    )
    query = """SELECT x0, count(DISTINCT cluster)
               FROM cluster.assign('t', cluster.kmeans(), group_by => '{x0}') JOIN t USING (id) GROUP BY 1"""
    assert dict(session.execute(query).fetchall()) == {"two": 2, "three": 3}


def test_streamed_fit_ignores_an_outlier(session):
    load_rows(session, [*generate_blobs(TRIANGLE, 100), [3000, 5]])
    source = "SELECT x0 + i / 1e4 AS x, x1 AS y FROM t, generate_series(1, 1000) i WHERE id < 300 OR i = 1"
    session.execute("SET cluster.max_memory = '8MB'")
    query = "SELECT k, path FROM cluster.info(cluster.fit_from(%s, cluster.kmeans()))"
    assert session.execute(query, [source]).fetchone() == (3, "streamed")


def test_report_has_no_structure_in_skewed_columns(session):
    query = "SELECT cluster.report('t', cluster.fit_from('t', cluster.kmeans(3)))"
    load_rows(session, generate_independent(("skewed", "skewed"), 600))
    assert "No clear clusters" in fetch_scalar(session, query)
    load_rows(session, generate_blobs(TRIANGLE, 50))
    assert "Strong structure" in fetch_scalar(session, query)
