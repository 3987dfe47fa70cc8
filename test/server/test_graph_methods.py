"""cluster.leiden and cluster.spectral. Expected values come from docs/graph.md."""

import itertools
import math
from collections import Counter, defaultdict
from random import Random

import psycopg
import pytest

from clients import collect_notices

BOTH = ["cluster.leiden({})", "cluster.spectral(3, {})"]
EDGES = "metric => 'precomputed'"
UNSCALED = "scale => 'none'"


def load_rows(session, table, columns, rows):
    session.execute(f"DISCARD TEMP; CREATE TEMP TABLE {table} ({columns})")
    with session.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def load_points(session, points):
    load_rows(session, "plane", "id integer, x float8, y float8", [(i, *p) for i, p in enumerate(points)])


def load_edges(session, edges):
    load_rows(session, "edges", "a integer, b integer, value float8", edges)


def assign_clusters(session, source, method, arguments=""):
    return dict(session.execute(f"SELECT id, cluster FROM cluster.assign($${source}$$, {method}{arguments})"))


def fetch_info(session, source, method, columns):
    query = f"SELECT {columns} FROM cluster.info(cluster.fit_from($${source}$$, {method}))"
    return session.execute(query).fetchone()


def list_groups(clusters):
    groups = defaultdict(list)
    for key, cluster in sorted(clusters.items()):
        groups[cluster].append(key)
    return sorted(groups.values())


def list_ranges(*sizes):
    bounds = itertools.accumulate(sizes, initial=0)
    return [list(range(begin, end)) for begin, end in itertools.pairwise(bounds)]


def make_blobs(centers, sizes, seed=0):
    random = Random(seed)
    return [
        (random.gauss(x, 1), random.gauss(y, 1))
        for (x, y), size in zip(centers, sizes, strict=True)
        for _ in range(size)
    ]


def make_clique_ring(clique_count, size):
    cliques = list_ranges(*[size] * clique_count)
    inner = [(a, b, 1) for clique in cliques for a, b in itertools.combinations(clique, 2)]
    return inner + [(cliques[i - 1][-1], cliques[i][0], 1) for i in range(clique_count)]


def compute_modularity(edges, clusters, resolution=1):
    total, volumes = sum(weight for _, _, weight in edges), Counter()
    for a, b, weight in edges:
        volumes[clusters[a]] += weight
        volumes[clusters[b]] += weight
    inner = sum(weight for a, b, weight in edges if clusters[a] == clusters[b])
    return inner / total - resolution * sum((volume / total / 2) ** 2 for volume in volumes.values())


def test_leiden_weights_follow_the_documented_kernel(session):
    points = make_blobs([(0, 0), (4, 0), (0, 4)], [50, 50, 50])
    nearest = [
        sorted((math.dist(p, q), j) for j, q in enumerate(points) if j != i)[:15]
        for i, p in enumerate(points)
    ]
    scales = [sum(distance for distance, _ in row) / 15 for row in nearest]
    links = [
        (i, j, max(0.001, math.exp(-0.5 * distance**2 / (scales[i] * scales[j]))))
        for i, row in enumerate(nearest)
        for distance, j in row
    ]
    load_points(session, points)
    method = f"cluster.leiden(resolution => 2, {UNSCALED})"
    clusters = assign_clusters(session, "plane", method)
    assert fetch_info(session, "plane", method, "objective, modularity, approximate") == (
        pytest.approx(compute_modularity(links, clusters, 2), abs=1e-6),
        pytest.approx(compute_modularity(links, clusters), abs=1e-6),
        False,
    )


@pytest.mark.parametrize("method", ["cluster.leiden({})", "cluster.spectral(6, {})", "cluster.spectral({})"])
@pytest.mark.parametrize("columns", ["a, b", "a, b, value", "a, b, 0"])
def test_equal_edges_are_unweighted(session, method, columns):
    edges = make_clique_ring(6, 20)
    load_edges(session, edges)
    source = f"SELECT {columns} FROM edges"
    clusters = assign_clusters(session, source, method.format(EDGES))
    assert list_groups(clusters) == list_ranges(*[20] * 6)
    [modularity] = fetch_info(session, source, method.format(EDGES), "modularity")
    assert modularity == pytest.approx(compute_modularity(edges, clusters), abs=1e-6)


@pytest.mark.parametrize("method", BOTH)
def test_edge_weight_decides_the_meaning_of_the_third_column(session, method):
    load_edges(session, [(i, (i + 1) % 6, 9 if i % 2 else 1) for i in range(6)])
    by_distance = assign_clusters(session, "edges", method.format(EDGES))
    by_similarity = assign_clusters(session, "edges", method.format(f"{EDGES}, edge_weight => 'similarity'"))
    assert list_groups(by_distance) == [[0, 1], [2, 3], [4, 5]]
    assert list_groups(by_similarity) == [[0, 5], [1, 2], [3, 4]]


def test_similarities_are_the_edge_weights(session):
    random = Random(1)
    pairs = random.sample(list(itertools.combinations(range(60), 2)), 200)
    edges = [(a, b, random.choice((1, 2, 50))) for a, b in pairs]
    load_edges(session, [*edges, (0, 99, 0)])
    method = f"cluster.leiden({EDGES}, edge_weight => 'similarity')"
    clusters = assign_clusters(session, "edges", method)
    assert fetch_info(session, "edges", method, "modularity") == (
        pytest.approx(compute_modularity(edges, clusters), abs=1e-6),
    )
    assert [99] in list_groups(clusters)


def test_neighbors_keeps_the_most_similar_edges(session):
    load_edges(session, [(0, 1, 5), (2, 3, 5), (1, 2, 4), (0, 3, 4)])
    method = f"cluster.leiden({{}}, 0.1, {EDGES}, edge_weight => 'similarity')"
    assert list_groups(assign_clusters(session, "edges", method.format(1))) == [[0, 1], [2, 3]]
    assert list_groups(assign_clusters(session, "edges", method.format("NULL"))) == [[0, 1, 2, 3]]


@pytest.mark.parametrize("method", BOTH)
def test_all_distances_give_the_graph_of_the_features(session, method):
    points = make_blobs([(0, 0), (6, 0), (0, 6)], [40, 40, 40])
    load_points(session, points)
    expected = fetch_info(session, "plane", method.format(UNSCALED), "objective")
    load_edges(session, [(i, j, math.dist(points[i], points[j])) for i in range(120) for j in range(i)])
    assert fetch_info(session, "edges", method.format(EDGES), "objective") == pytest.approx(
        expected, rel=1e-4
    )


def test_spectral_separates_rings_and_reports_their_eigenvalues(session):
    angles = [2 * math.pi * i / 200 for i in range(200)]
    load_points(session, [(r * math.cos(a), r * math.sin(a)) for r in (1, 2, 3) for a in angles])
    for method in ("cluster.spectral(3)", "cluster.spectral()"):
        assert list_groups(assign_clusters(session, "plane", method)) == list_ranges(200, 200, 200)
    load_edges(session, [(i, (i + 1) % 100, 1) for i in range(100)])
    [eigenvalues] = fetch_info(session, "edges", f"cluster.spectral(4, {EDGES})", "eigenvalues")
    assert eigenvalues == pytest.approx(
        [1 - math.cos(2 * math.pi * j / 100) for j in (0, 1, 1, 2, 2)], rel=0.05
    )


@pytest.mark.parametrize(
    ("k", "expected_sizes"), [(1, [2120]), (2, [2020, 100]), (3, [2000, 20, 100]), (4, [1000, 1000, 20, 100])]
)
def test_spectral_merges_components_by_distance(session, k, expected_sizes):
    load_points(session, make_blobs([(0, 0), (12, 0), (400, 0), (-9000, 0)], [1000, 1000, 20, 100]))
    clusters = assign_clusters(session, "plane", f"cluster.spectral({k}, {UNSCALED})")
    assert list_groups(clusters) == list_ranges(*expected_sizes)


def test_spectral_splits_the_component_with_the_weakest_cut(session):
    clique = [(a, b, 1) for a, b in itertools.combinations(range(30, 80), 2)]
    load_edges(session, make_clique_ring(3, 10) + clique)
    clusters = assign_clusters(session, "edges", f"cluster.spectral(4, {EDGES})")
    assert list_groups(clusters) == list_ranges(10, 10, 10, 50)


def test_spectral_gives_negligible_components_no_cluster(session):
    notices = collect_notices(session)
    ring = make_clique_ring(3, 50)
    load_edges(session, ring)
    assign_clusters(session, "edges", f"cluster.spectral(3, {EDGES})")
    assert not notices
    load_edges(session, ring + [(i, i, 0) for i in range(150, 160)])
    clusters = assign_clusters(session, "edges", f"cluster.spectral(3, {EDGES})")
    assert list_groups({key: clusters[key] for key in range(150)}) == list_ranges(50, 50, 50)
    assert notices == ["graph has 11 connected components, but only 3 clusters"]


def test_spectral_accepts_more_clusters_than_eigenvectors(session):
    load_edges(session, make_clique_ring(140, 4))
    assert len(list_groups(assign_clusters(session, "edges", f"cluster.spectral(140, {EDGES})"))) == 140


def test_spectral_selects_k_only_if_there_is_a_gap(session):
    notices = collect_notices(session)
    load_points(session, make_blobs([(0, 0), (6, 0), (0, 6), (6, 6)], [150] * 4))
    assert fetch_info(session, "plane", "cluster.spectral()", "k, chosen") == (4, "k")
    best = "SELECT k FROM cluster.choose_k('plane', cluster.spectral(), '{2,4,5}') WHERE best"
    assert session.execute(best).fetchall() == [(4,)]
    assert not notices
    load_points(session, make_blobs([(0, 0)], [600]))
    assert fetch_info(session, "plane", "cluster.spectral()", "k") == (1,)
    assert notices == ["no clear clusters: the eigenvalues of the neighbor graph have no gap"]


@pytest.mark.parametrize(
    ("values", "method", "expected"),
    [
        ([5], "leiden()", [[0]]),
        ([5], "spectral()", [[0]]),
        ([5, 5, 5], "spectral(2)", [[0, 1, 2]]),
        ([1, 1, 2, 2], "spectral(3)", [[0, 1], [2, 3]]),
        ([1, 2, 3], "spectral(75)", [[0], [1], [2]]),
        ([1, 2, 3, 11, 12, 13], "spectral(2)", list_ranges(3, 3)),
        ([1, 2, 3, 11, 12, 13], "spectral()", list_ranges(3, 3)),
        ([1, 2, 3, 11, 12, 13], "leiden()", list_ranges(3, 3)),
        ([1] * 50 + [2] * 50 + [3] * 50, "leiden()", list_ranges(50, 50, 50)),
        ([1.7e15 + x for x in (1, 2, 3, 11, 12, 13)], "spectral(2)", list_ranges(3, 3)),
        ([1e-200 * x for x in (1, 2, 3, 11, 12, 13)], "leiden()", list_ranges(3, 3)),
    ],
)
def test_tiny_inputs(session, values, method, expected):
    load_rows(session, "line", "id integer, x float8", enumerate(values))
    assert list_groups(assign_clusters(session, "line", f"cluster.{method}")) == expected


@pytest.mark.parametrize("method", BOTH)
def test_weights_are_duplicates_of_any_scale(session, method):
    load_points(session, make_blobs([(0, 0), (4, 0), (0, 4)], [80] * 3))
    method = method.format(UNSCALED)
    copies = "SELECT id + 1000 * copy AS id, x, y FROM plane, generate_series(0, id % 3) AS copy"
    expected = {key: value for key, value in assign_clusters(session, copies, method).items() if key < 1000}
    for factor in (1, 2**-40, 2**40):
        source = f"SELECT *, (1 + id % 3) * {factor}::float8 AS w FROM plane"
        assert assign_clusters(session, source, method, ", weight => 'w'") == expected


@pytest.mark.parametrize("method", BOTH)
def test_distant_row_is_a_cluster_only_if_it_is_heavy(session, method):
    for copy_count in (1, 50):
        load_points(session, make_blobs([(0, 0), (5, 0)], [100, 100]) + [(40, 40)] * copy_count)
        groups = list_groups(assign_clusters(session, "plane", method.format(UNSCALED)))
        assert (list(range(200, 200 + copy_count)) in groups) == (copy_count == 50)


@pytest.mark.parametrize("method", BOTH)
def test_result_is_independent_of_row_order_threads_and_function(session, method):
    method, results = method.format(UNSCALED), []
    for thread_count, order in ((1, "id"), (4, "c")):
        session.execute(f"SET cluster.threads = {thread_count}")
        source = f"SELECT id, a, c, d FROM points WHERE id <= 2000 ORDER BY {order}"
        results.append(assign_clusters(session, source, method))
    session.execute(f"CREATE TEMP TABLE fitted AS SELECT cluster.fit_from($${source}$$, {method}) AS model")
    results.append(assign_clusters(session, source, "(SELECT model::text::cluster.model FROM fitted)"))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("method", ["cluster.leiden({})", "cluster.spectral(5, {})"])
@pytest.mark.parametrize("uses_edges", [False, True])
def test_refresh_continues_an_ambiguous_partition(session, method, uses_edges):
    # Every rotation of a partition of a ring is about equally good.
    ring = """SELECT i AS id, cos(i * pi() / 500) AS x, sin(i * pi() / 500) AS y
              FROM generate_series(1, 1000) AS i WHERE i <> {}"""
    edges = f"""WITH ring AS ({ring}) SELECT a.id, b.id AS other, 1 AS distance
                FROM ring AS a, generate_series(1, 8) AS step, ring AS b
                WHERE b.id = (a.id + step - 1) % 1000 + 1"""
    method = method.format(EDGES if uses_edges else UNSCALED)
    with session.transaction(force_rollback=True):
        for omitted in (100, 330, 450):
            source = (edges if uses_edges else ring).format(omitted)
            query = f"SELECT rows_moved FROM cluster.refresh('ring_clusters', $${source}$$, {method})"
            assert session.execute(query).fetchone()[0] <= 50
        agreement = f"""SELECT (cluster.agreement(old.cluster, new.cluster)).adjusted_rand
                        FROM ring_clusters AS old
                        JOIN cluster.assign($${source}$$, {method}) AS new USING (id)"""
        assert session.execute(agreement).fetchone()[0] < 0.9


@pytest.mark.parametrize("method", ["cluster.leiden(resolution => 0.1)", "cluster.spectral()"])
def test_refresh_numbers_a_new_cluster_last(session, method):
    centers = [(0, 0), (20, 0), (0, 20), (20, 20)]
    with session.transaction(force_rollback=True):
        results = []
        for count in (3, 4):
            load_points(session, make_blobs(centers[:count], [100, 110, 120, 130][:count]))
            session.execute(f"SELECT cluster.refresh('plane_clusters', 'plane', {method})")
            results.append(dict(session.execute("SELECT id, cluster FROM plane_clusters")))
    assert results[1] == results[0] | dict.fromkeys(range(330, 460), 4)


@pytest.mark.parametrize(
    ("source", "method", "message"),
    [
        ("sample", "leiden(0)", '"neighbors"'),
        ("sample", "leiden(resolution => 0)", '"resolution"'),
        ("VALUES (1, 2)", f"leiden(3, {EDGES})", "no third column"),
        ("sample", "spectral(0)", '"k"'),
        ("sample", "spectral(2, edge_weight => 'similarity')", "requires metric 'precomputed'"),
    ],
)
def test_invalid_options(session, source, method, message):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
        assign_clusters(session, source, f"cluster.{method}")


def test_leiden_at_minimum_resolution_finds_the_components(session):
    cliques = [(a, b, 1e7) for clique in list_ranges(5, 5, 5) for a, b in itertools.combinations(clique, 2)]
    load_edges(session, [*cliques, (4, 5, 1)])
    method = f"cluster.leiden(resolution => 1e-12, {EDGES}, edge_weight => 'similarity')"
    assert list_groups(assign_clusters(session, "edges", method)) == list_ranges(10, 5)


@pytest.mark.parametrize("method", BOTH)
def test_approximate_search_is_reported_and_predicts_the_training_rows(session, method):
    random = Random(0)
    rows = [(i, [random.gauss(i % 3 == j % 3, 0.5) for j in range(80)]) for i in range(600)]
    load_rows(session, "vectors", "id integer, x real[]", rows)
    method = method.format("metric => 'cosine', neighbor_search => 'approximate'")
    assert fetch_info(session, "vectors", method, "approximate") == (True,)
    query = "SELECT id, cluster, distance FROM cluster.assign('vectors', {}) ORDER BY id"
    fitted = session.execute(query.format(method)).fetchall()
    assert session.execute(query.format(f"cluster.fit_from('vectors', {method})")).fetchall() == fitted
    assert list_groups({key: cluster for key, cluster, _ in fitted}) == [
        list(range(c, 600, 3)) for c in range(3)
    ]


@pytest.mark.parametrize("method", ["cluster.leiden(resolution => 5, {})", "cluster.spectral(4, {})"])
def test_parallel_vectors_share_a_cluster(session, method):
    load_points(session, [(x * 2**i, y * 2**i) for x, y in ((1, 0), (1, 1), (0, 1)) for i in range(25)])
    clusters = assign_clusters(session, "plane", method.format("metric => 'cosine'"))
    assert list_groups(clusters) == list_ranges(25, 25, 25)
