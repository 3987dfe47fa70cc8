"""cluster.overlapping and cluster.ling, against implementations of their definitions."""

import math
import random
from collections import Counter
from itertools import combinations

import pytest
from psycopg import errors

from backend import fetch_scalar
from targets import fetch_rows


def load_points(session, points):
    session.execute("DROP TABLE IF EXISTS pg_temp.t")
    session.execute("CREATE TEMP TABLE t (id int PRIMARY KEY, x float8[])")
    session.cursor().executemany("INSERT INTO t VALUES (%s, %s)", list(enumerate(points)))


def generate_points(seed, row_count, dims=2, duplicate_count=3):
    generator = random.Random(seed)
    points = [[generator.random() for _ in range(dims)] for _ in range(row_count)]
    return points + generator.choices(points, k=duplicate_count)


def compute_distances(points):
    return {(a, b): math.dist(points[a], points[b]) for a, b in combinations(range(len(points)), 2)}


def build_adjacency(row_count, pairs):
    adjacency = [set() for _ in range(row_count)]
    for a, b in pairs:
        adjacency[a].add(b)
        adjacency[b].add(a)
    return adjacency


def list_maximal_cliques(adjacency, clique, candidates, excluded):
    if not candidates | excluded:
        yield clique
        return
    pivot = max(candidates | excluded, key=lambda row: len(adjacency[row] & candidates))
    for row in candidates - adjacency[pivot]:
        yield from list_maximal_cliques(
            adjacency, clique | {row}, candidates & adjacency[row], excluded & adjacency[row]
        )
        candidates, excluded = candidates - {row}, excluded | {row}


def find_overlapping_clusters(points, height, overlap):
    pairs = {pair for pair, distance in compute_distances(points).items() if distance <= height}
    while True:
        adjacency = build_adjacency(len(points), pairs)
        cliques = list(list_maximal_cliques(adjacency, frozenset(), set(range(len(points))), set()))
        unions = [a | b for a, b in combinations(cliques, 2) if len(a & b) > overlap]
        if not unions:
            return cliques
        pairs |= {pair for union in unions for pair in combinations(sorted(union), 2)}


def find_ling_clusters(row_count, pairs, min_links):
    adjacency = build_adjacency(row_count, pairs)
    core = set(range(row_count))
    while removed := {row for row in core if len(adjacency[row] & core) < min_links}:
        core -= removed
    clusters = {row: frozenset([row]) for row in core}
    for a, b in pairs:
        if a in core and b in core and clusters[a] is not clusters[b]:
            merged = clusters[a] | clusters[b]
            clusters |= dict.fromkeys(merged, merged)
    return set(clusters.values())


def fetch_partition(session, method, source="'t'"):
    query = (
        f"SELECT cluster, array_agg(id) FROM cluster.assign({source}, {method}) WHERE cluster > 0 GROUP BY 1"
    )
    return {number: frozenset(keys) for number, keys in fetch_rows(session, query)}


@pytest.mark.parametrize(("dims", "height"), [(2, 0.17), (2, 0.25), (5, 0.62)])
@pytest.mark.parametrize("overlap", [0, 1, 2, 4])
def test_overlapping_matches_definition(session, dims, height, overlap):
    for seed in range(4):
        points = generate_points(seed, 30 if seed else 45, dims)
        load_points(session, points)
        method = f"cluster.overlapping({height}, {overlap})"
        rows = fetch_rows(session, f"SELECT id, cluster, memberships FROM cluster.assign('t', {method})")
        clusters = [
            frozenset(key for key, _, memberships in rows if memberships[c] == 1)
            for c in range(len(rows[0][2]))
        ]
        assert Counter(clusters) == Counter(find_overlapping_clusters(points, height, overlap))
        for key, number, memberships in rows:
            assert set(memberships) <= {0, 1}
            assert len(clusters[number - 1]) == max(len(cluster) for cluster in clusters if key in cluster)
        model = f"(SELECT cluster.fit_from('t', {method})::text::cluster.model OFFSET 0) s(m)"
        query = f"SELECT id, cluster.predict(m, x), cluster.memberships(m, x) FROM t, {model}"
        assert sorted(fetch_rows(session, query)) == sorted(rows)


def test_overlap_zero_equals_single_linkage(session):
    load_points(session, generate_points(1, 500))
    single = "cluster.agglomerative(height => 0.045, linkage => 'single', scale => 'none')"
    expected = set(fetch_partition(session, single).values())
    assert set(fetch_partition(session, "cluster.overlapping(0.045, 0)").values()) == expected
    assert 10 < len(expected) < 200


def test_overlapping_scores_new_rows(session):
    # Two triangles that share the origin.
    load_points(session, [[0.0, 0.0], [1.0, 0.3], [1.0, -0.3], [-1.0, 0.3], [-1.0, -0.3]])
    query = """SELECT cluster.predict(m, x) > 0, cluster.strength(m, x),
                      array(SELECT unnest(cluster.memberships(m, x)) ORDER BY 1)
               FROM cluster.fit_from('t', cluster.overlapping(1.1)) m,
                    (VALUES ('{0,0.1}'::float8[]), ('{1.2,0}'), ('{9,9}')) v(x)"""
    assert fetch_rows(session, query) == [(True, 0.5, [1, 1]), (True, 1, [0, 1]), (False, 0, [0, 0])]


def test_clique_search_limit(session):
    source = "'SELECT i::float8 AS x FROM generate_series(1, 20001) i'"
    with pytest.raises(errors.ProgramLimitExceeded, match=r"too many connected rows .* 20001"):
        session.execute(f"SELECT cluster.fit_from({source}, cluster.overlapping(1))")
    query = f"SELECT k FROM cluster.info(cluster.fit_from({source}, cluster.overlapping(1, 0)))"
    assert fetch_scalar(session, query) == 1


@pytest.mark.parametrize("min_links", [1, 2, 3])
@pytest.mark.parametrize("is_precomputed", [False, True])
def test_ling_matches_definition(session, min_links, is_precomputed):
    eps = 0.1 + 0.04 * min_links
    cluster_count = 0
    for seed in range(4):
        points = generate_points(seed, 40, duplicate_count=0 if is_precomputed else 4)
        load_points(session, points)
        source, method = "'t'", f"cluster.ling({eps}, {min_links})"
        if is_precomputed:
            source = (
                "$$SELECT a.id, b.id, cluster.distance_between(a.x, b.x) FROM t a JOIN t b ON a.id < b.id$$"
            )
            method = f"cluster.ling({eps}, {min_links}, metric => 'precomputed')"
        distances = compute_distances(points)
        radii = sorted(set(distances.values()))

        def find_clusters(radius, distances=distances, row_count=len(points)):  # noqa: B008
            pairs = [pair for pair, distance in distances.items() if distance <= radius]
            return find_ling_clusters(row_count, pairs, min_links)

        clusters = fetch_partition(session, method, source)
        assert set(clusters.values()) == find_clusters(eps)
        history = [find_clusters(radius) for radius in radii[:300]]
        query = (
            f"SELECT cluster, isolation, p_value FROM cluster.clusters(cluster.fit_from({source}, {method}))"
        )
        for number, isolation, p_value in fetch_rows(session, query):
            cluster_count += 1
            lifetime = [i for i, state in enumerate(history) if clusters[number] in state]
            birth = sum(distance <= radii[lifetime[0]] for distance in distances.values())
            assert isolation == sum(d <= radii[lifetime[-1]] for d in distances.values()) + 1 - birth
            size, remaining = len(clusters[number]), len(distances) - birth
            draws = int(isolation) - 1
            expected = math.comb(remaining - size * (len(points) - size), draws) / math.comb(remaining, draws)
            assert p_value == (pytest.approx(expected, rel=1e-9) if min_links == 1 else None)
    assert cluster_count >= 5


def test_ling_p_values_are_calibrated(session):
    """The cluster of the closest pair, under random rankings of the 780 pairs of 40 rows."""
    session.execute("SELECT setseed(0.5)")
    session.execute(
        """CREATE TEMP TABLE ranks AS
           SELECT trial, a, b, rank() OVER (PARTITION BY trial ORDER BY random())::float8 AS distance
           FROM generate_series(1, 300) trial, generate_series(1, 40) a, generate_series(1, a - 1) b"""
    )
    session.execute("CREATE INDEX ON ranks (trial)")
    query = """SELECT p_value FROM generate_series(1, 300) trial, cluster.clusters(cluster.fit_from(
                   'SELECT a, b, distance FROM ranks WHERE trial = ' || trial,
                   cluster.ling(1, 1, metric => 'precomputed')))"""
    p_values = [p_value for (p_value,) in fetch_rows(session, query)]
    assert len(p_values) == 300
    for level in (0.05, 0.2, 0.5):
        share = sum(p_value <= level for p_value in p_values) / 300
        assert abs(share - level) < 3 * math.sqrt(level * (1 - level) / 300) + 0.1 * level


@pytest.mark.parametrize("weight", ["1", "0.3 + id % 3 * 0.5"])
def test_ling_predicts_its_labels(session, weight):
    load_points(session, generate_points(2, 600, duplicate_count=50))
    arguments = f"'SELECT *, {weight} AS w FROM t', cluster.ling(0.05, 3), key => 'id', weight => 'w'"
    query = f"""SELECT count(*) FILTER (WHERE cluster <> cluster.predict(m, x)),
                       count(*) FILTER (WHERE cluster = 0)
                FROM t JOIN cluster.assign({arguments}) USING (id),
                     (SELECT cluster.fit_from({arguments})::text::cluster.model OFFSET 0) s(m)"""
    [(difference_count, noise_count)] = fetch_rows(session, query)
    assert difference_count == 0
    assert 30 < noise_count < 600


def test_new_row_needs_min_links(session):
    load_points(session, [[0.0], [0.5], [1.0]])
    query = """SELECT array_agg(cluster.predict(m, ARRAY[x]))
               FROM cluster.fit_from('t', cluster.ling(1)) m, unnest('{1.4,1.6,5}'::float8[]) x"""
    assert fetch_scalar(session, query) == [1, 0, 0]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("ling(NULL)", '"eps" must not be NULL'),
        ("ling(1, 0)", "min_links"),
        ("overlapping(NULL)", '"height" must not be NULL'),
        ("overlapping(-1)", "height"),
        ("overlapping(1, -1)", "overlap"),
    ],
)
def test_invalid_options(session, method, message):
    with pytest.raises(errors.InvalidParameterValue, match=message):
        session.execute(f"SELECT cluster.{method}")
