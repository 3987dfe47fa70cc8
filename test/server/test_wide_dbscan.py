"""DBSCAN on wide data, where the search runs on a projection of the rows."""

import itertools
import math
import random
import struct

import pytest

from backend import connect, fetch_scalar

DIMENSIONS = 64
GROUP_COUNT = 1100
GROUP_SIZE = 4
EPS = 0.1


def round_to_float32(value):
    return struct.unpack("f", struct.pack("f", value))[0]


@pytest.fixture(scope="module")
def groups():
    """Random walks with steps of about EPS. Two walks are over 100 times that far apart."""
    generator = random.Random(1)
    walks = []
    for _ in range(GROUP_COUNT):
        walk = [[round_to_float32(generator.gauss(0, 4)) for _ in range(DIMENSIONS)]]
        while len(walk) < GROUP_SIZE:
            walk.append([round_to_float32(generator.gauss(x, EPS / 8)) for x in walk[-1]])
        walks.append(walk)
    with connect() as connection:
        connection.execute("CREATE TABLE walks (id int PRIMARY KEY, v real[])")
        with connection.cursor().copy("COPY walks FROM STDIN") as copy:
            for row in enumerate(itertools.chain(*walks)):
                copy.write_row(row)
        yield walks
        connection.execute("DROP TABLE walks")


def compute_cosine_distance(a, b):
    return 1 - sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def check_group(points, rows, compute_distance, eps, min_points):
    distances = [[compute_distance(a, b) for b in points] for a in points]
    if any(math.isclose(distance, eps, rel_tol=1e-3) for distance in itertools.chain(*distances)):
        return
    cores = [i for i, row in enumerate(distances) if sum(distance <= eps for distance in row) >= min_points]
    components = {i: {i} for i in cores}
    for a, b in itertools.combinations(cores, 2):
        if distances[a][b] <= eps:
            merged = components[a] | components[b]
            components |= dict.fromkeys(merged, merged)
    for i, (cluster, distance, is_core) in enumerate(rows):
        expected_distance, nearest = min(
            ((distances[i][core], core) for core in cores), default=(math.inf, 0)
        )
        assert is_core == (i in cores)
        if expected_distance > eps:
            assert cluster == 0
        else:
            assert distance == pytest.approx(expected_distance, rel=1e-6, abs=1e-12)
            assert {core for core in cores if rows[core][0] == cluster} == components[nearest]


@pytest.mark.parametrize(
    ("source", "metric", "eps", "min_points"),
    [
        ("walks", "euclidean", EPS, 1),
        ("walks", "euclidean", EPS, 3),
        ("walks", "cosine", 5e-6, 2),
        ("SELECT id, v::float8[] FROM walks", "euclidean", EPS, 3),
        ("SELECT id, v FROM walks UNION ALL SELECT -1, array_fill(1e30::real, '{64}')", "euclidean", EPS, 2),
    ],
)
def test_result_is_exact(session, groups, source, metric, eps, min_points):
    query = """
        SELECT cluster, distance, is_core FROM cluster.assign(%s, cluster.dbscan(%s, %s, %s, scale => 'none'))
        WHERE id >= 0 ORDER BY id"""
    rows = session.execute(query, [source, eps, min_points, metric]).fetchall()
    compute_distance = compute_cosine_distance if metric == "cosine" else math.dist
    for index, points in enumerate(groups):
        check_group(points, rows[index * GROUP_SIZE :][:GROUP_SIZE], compute_distance, eps, min_points)
    group_clusters = {(index // GROUP_SIZE, row[0]) for index, row in enumerate(rows) if row[0] != 0}
    assert len(group_clusters) == len({cluster for _, cluster in group_clusters}) > GROUP_COUNT / 4


@pytest.mark.usefixtures("groups")
def test_model_predicts_the_labels(session):
    query = f"""
        SELECT count(*) FROM cluster.assign('walks', cluster.dbscan({EPS}, 3)) a JOIN walks w USING (id),
             cluster.fit_from('walks', cluster.dbscan({EPS}, 3)) model
        WHERE cluster.predict(model, w) = a.cluster"""
    assert fetch_scalar(session, query) == GROUP_COUNT * GROUP_SIZE


def test_duplicates_need_no_copy_in_doubles(session):
    session.execute("""
        CREATE TEMP TABLE t AS
        SELECT id, ARRAY(SELECT sin(id % 9000 * j)::real FROM generate_series(1, 40) j) AS v
        FROM generate_series(1, 10000) id;
        SET cluster.max_memory = '64MB'""")
    # The floats take 29 MB, and the doubles and their tree would take 134 MB.
    source = f"SELECT id, {' || '.join(['v'] * 20)} AS v FROM t"
    query = "SELECT max(cluster) FROM cluster.assign(%s, cluster.connected_components(0.001))"
    assert fetch_scalar(session, query, source) == 9000
