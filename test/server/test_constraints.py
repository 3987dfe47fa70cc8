"""The size constraints and max_radius of cluster.kmeans."""

import itertools
import json
import math
import random
from collections import Counter

import pytest
from psycopg.errors import (
    DataException,
    FeatureNotSupported,
    InvalidParameterValue,
    InvalidTextRepresentation,
    OutOfMemory,
)

from backend import fetch_scalar
from clients import collect_notices

EARTH_RADIUS = 6_371_008.8


def generate_skewed_points(row_count, seed=1):
    generator = random.Random(seed)
    centers = generator.choices([(0, 0), (8, 0), (0, 9), (12, 12)], [12, 3, 2, 1], k=row_count)
    return [(generator.gauss(x, 1.5), generator.gauss(y, 1.5)) for x, y in centers]


def insert_points(session, points, weights=None):
    session.execute(
        "CREATE TABLE IF NOT EXISTS pg_temp.t (id serial PRIMARY KEY, x float8, y float8, w float8)"
    )
    with session.cursor().copy("COPY t (x, y, w) FROM STDIN") as copy:
        for point, weight in zip(points, weights or [1] * len(points), strict=True):
            copy.write_row((*point, weight))


def format_call(function, options):
    return f"cluster.{function}('t', cluster.kmeans({options}), features => '{{x,y}}', weight => 'w')"


def fetch_fit(session, options):
    """The label of each row and the centers. The labels must be those that the stored model predicts."""
    model = fetch_scalar(session, f"SELECT {format_call('fit_from', options)}::text")
    query = f"""
        SELECT a.cluster, cluster.predict(%s::cluster.model, t)
        FROM {format_call("assign", options)} a JOIN t USING (id) ORDER BY id"""
    labels, predicted = zip(*session.execute(query, [model]), strict=True)
    assert labels == predicted
    query = "SELECT cluster, center FROM cluster.clusters(%s::cluster.model)"
    return labels, dict(session.execute(query, [model]).fetchall())


def sum_sizes(labels, weights=None):
    sizes = Counter()
    for label, weight in zip(labels, weights or [1] * len(labels), strict=True):
        sizes[label] += weight
    return sorted(sizes.values())


def compute_optimal_cost(points, centers, min_size, max_size):
    """Dynamic programming over the cluster sizes."""
    costs = {(0,) * len(centers): 0.0}
    for point in points:
        next_costs = {}
        for (sizes, cost), (index, center) in itertools.product(costs.items(), enumerate(centers)):
            if sizes[index] < max_size:
                key = (*sizes[:index], sizes[index] + 1, *sizes[index + 1 :])
                next_costs[key] = min(next_costs.get(key, math.inf), cost + math.dist(point, center) ** 2)
        costs = next_costs
    return min(cost for sizes, cost in costs.items() if min(sizes) >= min_size)


def compute_great_circle_distance(a, b):
    latitude_a, longitude_a, latitude_b, longitude_b = map(math.radians, (*a, *b))
    haversine = (
        math.sin((latitude_a - latitude_b) / 2) ** 2
        + math.cos(latitude_a) * math.cos(latitude_b) * math.sin((longitude_a - longitude_b) / 2) ** 2
    )
    return 2 * EARTH_RADIUS * math.asin(math.sqrt(haversine))


LATTICE = [(x, y) for x in range(6) for y in range(6)]


@pytest.mark.parametrize("points", [generate_skewed_points(36), LATTICE], ids=["skewed", "lattice"])
@pytest.mark.parametrize(("k", "min_size", "max_size"), [(4, 9, 9), (4, 7, 11), (3, 11, 36), (5, 1, 8)])
def test_assignment_is_optimal_for_its_centers(session, points, k, min_size, max_size):
    insert_points(session, points)
    labels, centers = fetch_fit(
        session, f"{k}, scale => 'none', min_size => {min_size}, max_size => {max_size}"
    )
    sizes = sum_sizes(labels)
    assert len(sizes) == k
    assert min_size <= sizes[0] <= sizes[-1] <= max_size
    cost = sum(math.dist(point, centers[label]) ** 2 for point, label in zip(points, labels, strict=True))
    assert cost == pytest.approx(compute_optimal_cost(points, list(centers.values()), min_size, max_size))


def test_centers_are_cluster_means(session):
    points = generate_skewed_points(300)
    insert_points(session, points)
    labels, centers = fetch_fit(session, "5, max_share => 0.2")
    for number, center in centers.items():
        members = [point for point, label in zip(points, labels, strict=True) if label == number]
        assert center == pytest.approx([sum(values) / 60 for values in zip(*members, strict=True)])


def test_start_is_kept_without_iterations(session):
    insert_points(session, [(x, 0) for x in range(10)])
    options = "start => '{{0,0},{1,0}}', max_iterations => 0, scale => 'none', min_size => 4"
    assert fetch_fit(session, options) == ((1,) * 4 + (2,) * 6, {1: [0, 0], 2: [1, 0]})


@pytest.mark.parametrize("constraint", ["min_size => 2", "max_share => 0.99", "max_radius => 100"])
def test_inactive_constraint_changes_nothing(session, constraint):
    insert_points(session, generate_skewed_points(300))
    assert fetch_fit(session, f"4, scale => 'none', {constraint}") == fetch_fit(session, "4, scale => 'none'")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine", "mahalanobis"])
def test_shares_of_heavy_tailed_weights(session, metric):
    generator = random.Random(2)
    weights = [generator.lognormvariate(0, 1.3) for _ in range(1500)]
    insert_points(session, generate_skewed_points(1500), weights)
    labels, _ = fetch_fit(session, f"6, metric => '{metric}', min_share => 0.165, max_share => 0.168")
    sizes = sum_sizes(labels, weights)
    assert 0.165 <= sizes[0] / sum(weights) <= sizes[-1] / sum(weights) <= 0.168


def test_equal_sizes_with_duplicates_are_reproducible(session):
    points = [(round(x * 2), round(y * 2)) for x, y in generate_skewed_points(1200)]
    insert_points(session, points)
    labels, centers = fetch_fit(session, "6, max_size => 200")
    assert sum_sizes(labels) == [200] * 6
    session.execute("TRUNCATE t; SET cluster.threads = 1")
    insert_points(session, points[::-1])
    assert fetch_fit(session, "6, max_size => 200") == (labels[::-1], centers)


def test_equal_sizes_of_a_sampled_input(session):
    insert_points(session, generate_skewed_points(12_000))
    assert sum_sizes(fetch_fit(session, "8, min_size => 1500")[0]) == [1500] * 8


def test_equal_sizes_with_categories(session):
    session.execute("""
        CREATE TEMP TABLE mixed AS
        SELECT i AS id, (i * i) % 23 AS x, 'kind ' || i % 3 AS kind FROM generate_series(1, 240) i""")
    query = "SELECT count(*) FROM cluster.assign('mixed', cluster.kmeans(4, max_size => 62)) GROUP BY cluster"
    assert max(size for (size,) in session.execute(query)) <= 62


@pytest.mark.parametrize(
    ("constraint", "expected_count"), [("max_size => 25", 12), ("min_size => 110", 2), ("min_size => 2", 3)]
)
def test_omitted_k_is_nearest_feasible(session, constraint, expected_count):
    generator = random.Random(3)
    insert_points(
        session, [(generator.gauss(i % 3 * 20, 1), generator.gauss(i % 3 * 20, 1)) for i in range(300)]
    )
    assert len(fetch_fit(session, constraint)[1]) == expected_count


def test_groups_are_constrained_separately(session):
    insert_points(session, generate_skewed_points(300))
    query = """
        SELECT count(*) FROM cluster.assign('SELECT id, x, y, id % 3 AS g FROM t',
                                            cluster.kmeans(4, max_share => 0.25), group_by => '{g}')
        GROUP BY id % 3, cluster"""
    assert session.execute(query).fetchall() == [(25,)] * 12


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        (
            "3, max_size => 3",
            [1] * 10,
            r'"max_size" of 3 with 3 clusters: 3 \* 3 = 9 is less than the total weight 10',
        ),
        ("3, min_size => 4", [1] * 10, r"3 \* 4 = 12 exceeds the total weight 10"),
        ("3, max_share => 0.35", [1] * 10, r'"max_share" of 0.35 with 3 clusters: 3 \* 3 = 9 is less'),
        ("min_size => 4, max_size => 4", [1] * 10, r"10 is between 2 \* 4 = 8 and 3 \* 4 = 12"),
        ("min_size => 11", [1] * 10, r"1 \* 11 = 11 exceeds the total weight 10"),
        ("3, max_size => 5", [6, 1, 1, 1], "indivisible weight of 6 exceeds the maximum cluster weight of 5"),
        ("3, min_size => 3", [20, 1, 1, 1], r"3 \* 3 = 9 exceeds 6, the total weight if"),
        ("2, max_size => 6", [4, 4, 4], "could not find 2 clusters with weights from 4 to 6"),
    ],
)
def test_impossible_sizes_raise_error(session, options, weights, message):
    insert_points(session, generate_skewed_points(len(weights)), weights)
    with pytest.raises(DataException, match=message):
        fetch_fit(session, options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ("4, max_share => 0.2", InvalidParameterValue, r"4 \* 0.2 = 0.8 is less than 1"),
        ("4, min_share => 0.3", InvalidParameterValue, r"4 \* 0.3 = 1.2 exceeds 1"),
        ("min_size => 5, max_size => 4", InvalidParameterValue, '"min_size" of 5 exceeds "max_size" of 4'),
        ("max_radius => 0", InvalidParameterValue, "max_radius"),
        ("max_size => 5, metric => 'manhattan'", InvalidParameterValue, "size constraints with metric"),
        ("max_size => 5, algorithm => 'exact'", InvalidParameterValue, "with algorithm 'exact'"),
        ("max_radius => 1, max_size => 5", FeatureNotSupported, "with size constraints"),
        ("max_radius => 1, reduction => 'pca'", FeatureNotSupported, "reduction"),
        ("max_radius => 1, categorical => '{y}'", FeatureNotSupported, 'categorical feature "y"'),
    ],
)
def test_invalid_options_raise_error(session, options, error, message):
    insert_points(session, LATTICE)
    with pytest.raises(error, match=message):
        fetch_fit(session, options)


def test_choose_k_rejects_constraints(session):
    with pytest.raises(FeatureNotSupported, match="under constraints"):
        session.execute("SELECT * FROM cluster.choose_k('points', cluster.kmeans(max_share => 0.5))")


def test_fit_is_not_streamed(session):
    session.execute("SET cluster.max_memory = '16MB'")
    source = "SELECT sin(i) AS x, cos(2 * i) AS y FROM generate_series(1, 600000) i"
    with pytest.raises(OutOfMemory):
        session.execute("SELECT cluster.fit_from(%s, cluster.kmeans(3, max_share => 0.34))", [source])


@pytest.mark.parametrize("prices", [[0], [0, "a", 0], [0, 1e305, 0]])
def test_corrupt_prices_are_rejected(session, prices):
    insert_points(session, generate_skewed_points(60))
    model = json.loads(fetch_scalar(session, f"SELECT {format_call('fit_from', '3, max_size => 20')}::text"))
    model["state"]["prices"] = prices
    with pytest.raises(InvalidTextRepresentation, match="prices"):
        session.execute("SELECT %s::cluster.model", [json.dumps(model)])


@pytest.mark.parametrize("radius", [1e-9, 0.5, 3, 12])
def test_rows_are_within_radius(session, radius):
    points = generate_skewed_points(600)
    insert_points(session, points)
    labels, centers = fetch_fit(session, f"max_radius => {radius}")
    assert max(math.dist(p, centers[label]) for p, label in zip(points, labels, strict=True)) <= radius * (
        1 + 1e-9
    )


@pytest.mark.parametrize("radius", [500_000, 12_000_000])
def test_radius_is_in_meters_under_haversine(session, radius):
    generator = random.Random(4)
    points = [(generator.uniform(-90, 90), generator.uniform(-180, 180)) for _ in range(800)]
    session.execute("CREATE TEMP TABLE t (id serial PRIMARY KEY, latitude float8, longitude float8)")
    session.cursor().executemany("INSERT INTO t (latitude, longitude) VALUES (%s, %s)", points)
    method = f"cluster.kmeans(metric => 'haversine', max_radius => {radius})"
    query = f"""
        WITH fit AS (SELECT cluster.fit_from('t', {method}) AS m),
             labels AS MATERIALIZED (SELECT t.*, cluster.predict(m, t) AS cluster FROM fit, t),
             centers AS MATERIALIZED (SELECT cluster, center FROM fit, cluster.clusters(m))
        SELECT latitude, longitude, center FROM labels JOIN centers USING (cluster)"""
    distances = [compute_great_circle_distance(row[:2], row[2]) for row in session.execute(query)]
    assert 0.8 * radius < max(distances) <= radius * (1 + 1e-9)


@pytest.mark.parametrize(("k", "expected_count"), [("NULL", 9), (2, 9), (14, 14)])
def test_k_is_minimum_under_radius(session, k, expected_count):
    offsets = [(0, 0), (0.1, 0), (0.2, 0), (2, 0)]
    insert_points(
        session, [(10 * x + dx, 10 * y + dy) for x in range(3) for y in range(3) for dx, dy in offsets]
    )
    assert len(fetch_fit(session, f"{k}, max_radius => 1.05")[1]) == expected_count


@pytest.mark.parametrize("options", ["4, max_share => 0.25", "max_radius => 3", "2, max_radius => 3"])
def test_previous_keeps_numbers_and_constraints(session, options):
    points = generate_skewed_points(400)
    insert_points(session, points)
    labels, _ = fetch_fit(session, options)
    session.execute(f"CREATE TEMP TABLE old AS SELECT {format_call('fit_from', options)} AS model")
    new_points = [*generate_skewed_points(7, seed=5), (17, 17)]
    insert_points(session, new_points)
    new_labels, centers = fetch_fit(session, f"{options}, previous => (SELECT model FROM old)")
    assert sum(a == b for a, b in zip(labels, new_labels, strict=False)) > 2 / 3 * len(labels)
    if "share" in options:
        assert sum_sizes(new_labels) == [102] * 4
    else:
        assert all(
            math.dist(p, centers[n]) <= 3 + 1e-9 for p, n in zip(points + new_points, new_labels, strict=True)
        )


def refresh_target(session, options, arguments=""):
    query = f"""
        SELECT refitted, reason FROM cluster.refresh(
            'pg_temp.segments', 'SELECT id, x, y FROM t', cluster.kmeans({options}){arguments})"""
    return session.execute(query).fetchone()


def fetch_target_sizes(session):
    return sorted(size for (size,) in session.execute("SELECT count(*) FROM segments GROUP BY cluster"))


def test_refresh_replaces_only_a_violating_model(session):
    options = "4, max_size => 110"
    insert_points(session, generate_skewed_points(400))
    refresh_target(session, options)
    session.execute("DELETE FROM t WHERE id <= 4")
    assert not refresh_target(session, options)[0]

    # The extreme row counts toward the sizes.
    insert_points(session, [*generate_skewed_points(30, seed=2), (300, 300)])
    notices = collect_notices(session)
    refresh_target(session, options, ", refit => false")
    assert fetch_target_sizes(session)[-1] > 110
    assert any("constraints do not hold" in notice for notice in notices)
    is_refitted, reason = refresh_target(session, options, ", max_moved => 1")
    assert is_refitted
    assert 'violates "max_size" of 110' in reason
    assert fetch_target_sizes(session)[-1] <= 110

    insert_points(session, generate_skewed_points(30, seed=3))
    with pytest.raises(DataException, match=r"4 \* 110 = 440 is less than the total weight 457"):
        refresh_target(session, options)


@pytest.mark.parametrize("options", ["max_radius => 3", "2, max_radius => 3"])
def test_refresh_covers_a_distant_row(session, options):
    insert_points(session, generate_skewed_points(400))
    refresh_target(session, options)
    cluster_count = len(fetch_target_sizes(session))
    insert_points(session, [(60, 60)])
    is_refitted, reason = refresh_target(session, options)
    assert is_refitted
    assert 'violates "max_radius" of 3' in reason
    assert len(fetch_target_sizes(session)) == cluster_count + 1
    assert fetch_target_sizes(session)[0] == 1
