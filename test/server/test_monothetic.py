"""divisive(strategy => 'monothetic'), against an exhaustive search and the known result for iris."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from psycopg import errors

from backend import fetch_scalar
from targets import fetch_rows

CLASSIC_DATA = Path(__file__).parents[2] / "sql/fixtures/classic_data.sql"


def build_method(k, options=""):
    return f"cluster.divisive({k}, strategy => 'monothetic'{options})"


def compute_sum_of_squares(points):
    return ((points - points.mean(0)) ** 2).sum()


def list_splits(column):
    """The mask of the left child, for every split of a column of numbers or texts."""
    values = np.unique(column)
    if column.dtype.kind != "U":
        return [column <= value for value in values[:-1]]
    subsets = (subset for size in range(1, len(values)) for subset in combinations(values, size))
    return [np.isin(column, subset) for subset in subsets]


def divide_rows(columns, points, k, select_columns=lambda columns: columns):
    """Splits in order of gain, where a child's gain counts for at most its parent's."""

    def make_node(rows, max_gain):
        total = compute_sum_of_squares(points[rows])
        masks = [
            mask for column in select_columns([c[rows] for c in columns]) for mask in list_splits(column)
        ]
        gains = [total - sum(compute_sum_of_squares(points[rows[side]]) for side in (m, ~m)) for m in masks]
        return (min(max(gains), max_gain), rows, masks[np.argmax(gains)]) if masks else (0, rows, None)

    nodes = [make_node(np.arange(len(points)), np.inf)]
    while len(nodes) < k:
        nodes.sort(key=lambda node: node[0])
        gain, rows, mask = nodes.pop()
        nodes += [make_node(rows[mask], gain), make_node(rows[~mask], gain)]
    return {frozenset(rows.tolist()) for _, rows, _ in nodes}


def load_columns(session, columns):
    types = {"f": "float8", "i": "int", "U": "text", "b": "boolean"}
    definitions = ", ".join(f"x{j} {types[column.dtype.kind]}" for j, column in enumerate(columns))
    session.execute(f"CREATE TEMP TABLE t (id int PRIMARY KEY, {definitions})")
    with session.cursor().copy("COPY t FROM STDIN") as copy:
        for key, row in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            copy.write_row((key, *row))


def fetch_partition(session, method):
    query = f"SELECT array_agg(id) FROM cluster.assign('t', {method}) GROUP BY cluster"
    return {frozenset(keys) for (keys,) in fetch_rows(session, query)}


def test_iris(session):
    text = CLASSIC_DATA.read_text()
    session.execute(text[text.index("CREATE TEMP TABLE iris") : text.index("CREATE TEMP TABLE faithful")])
    method = build_method(3, ", scale => 'none'")
    model = f"cluster.fit_from('iris', {method}, exclude => '{{species}}')"
    assert fetch_rows(session, f"SELECT r.rule, r.rows FROM cluster.rules('iris', {model}) r") == [
        ("petal_length > 3.4 AND petal_length <= 5.15", 63),
        ("petal_length <= 3.4", 53),
        ("petal_length > 5.15", 34),
    ]
    query = f"SELECT sum(distance ^ 2) FROM cluster.assign('iris', {method}, exclude => '{{species}}')"
    assert fetch_scalar(session, query) == pytest.approx(86.399069, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_matches_exhaustive_search(session, seed):
    generator = np.random.default_rng(seed)
    groups = generator.integers(0, 6, 120)
    numbers = [generator.normal(size=6)[groups] / 2 + generator.normal(size=120) / 3 for _ in range(3)]
    texts = [np.array(list("abcdef"))[groups], generator.choice(list("uvw"), 120)]
    load_columns(session, numbers + texts)
    points = np.column_stack(numbers + [column == value for column in texts for value in np.unique(column)])
    for k in (2, 5, 9):
        expected = divide_rows(numbers + texts, points, k)
        assert fetch_partition(session, build_method(k, ", scale => 'none'")) == expected


@pytest.mark.parametrize("distribution", ["normal", "lognormal", "poisson"])
def test_large_nodes_match_a_full_scan(session, distribution):
    """A category, even of negligible weight, disables the pruning by bins."""
    generator = np.random.default_rng(5)
    columns = [getattr(generator, distribution)(size=12_000) * 1.0 for _ in range(7)]
    load_columns(session, [*columns, generator.choice(list("uvw"), 12_000)])
    methods = [build_method(12, f", feature_weights => '{{\"x7\": {weight}}}'") for weight in (0, 1e-9)]
    assert fetch_partition(session, methods[0]) == fetch_partition(session, methods[1])


def test_association_analysis(session):
    def select_columns(columns):
        varying = [column for column in columns if column.std() > 0]
        if len(varying) < 2:
            return varying
        return [varying[np.argmax((np.corrcoef(varying) ** 2).sum(0).round(9))]]

    generator = np.random.default_rng(3)
    rare = generator.random(400) < 0.06
    # The rare flags are the most associated, but a common one has the greatest sum of squares.
    columns = [generator.random(400) < 0.5 for _ in range(3)]
    columns += [rare ^ (generator.random(400) < 0.02) for _ in range(3)]
    load_columns(session, columns)
    points = np.column_stack(columns).astype(float)
    expected = divide_rows(columns, points, 3, select_columns)
    assert fetch_partition(session, build_method(3)) == expected != divide_rows(columns, points, 3)


@pytest.mark.parametrize("options", ["", ', transform => \'{"spend": "log", "age": "rank"}\''])
def test_rules_and_sql_are_exact(session, options):
    session.execute("SELECT setseed(0.1)")
    session.execute(
        """CREATE TEMP TABLE t AS
           SELECT id, exp(4 * random())::numeric(6, 2) AS spend, nullif((60 * random())::int, 7) AS age,
                  random()::real AS score, random() < 0.5 AS "is new", date '2020-01-01' + id % 97 AS joined,
                  nullif('it''s ' || id % 30, 'it''s 3') AS shop, id % 30 % 2 * 3 + random() AS margin
           FROM generate_series(1, 1500) id"""
    )
    weights = ', feature_weights => \'{"shop": 5, "is new": 2}\''
    session.execute(
        f"CREATE TEMP TABLE m AS SELECT cluster.fit_from('t', {build_method(20, options + weights)})"
    )
    for model in ("(TABLE m)", "cluster.cut((TABLE m), 90)::text::cluster.model"):
        with session.transaction(force_rollback=True):
            session.execute(f"CREATE TEMP TABLE s AS SELECT {model} AS model")
            session.execute("CREATE TEMP TABLE p AS SELECT t.*, cluster.predict(model, t) AS label FROM t, s")
            rules = fetch_rows(session, "SELECT cluster, rule FROM s, cluster.rules('t', model)")
            expression = fetch_scalar(session, "SELECT cluster.to_sql(model) FROM s")
            errors_by_rule = [f"(({rule}) IS TRUE) <> ((label = {number}) IS TRUE)" for number, rule in rules]
            condition = " OR ".join([*errors_by_rule, f"({expression}) IS DISTINCT FROM label"])
            assert fetch_rows(session, f"SELECT id FROM p WHERE {condition}") == []
    assert len(rules) == 90
    assert all(any(name in rule for _, rule in rules) for name in ("shop", "is new", "joined", "spend"))


def test_new_row_follows_the_splits(session):
    # The nearest training row of (4.9, 4) is on the other side of the threshold, 5.
    load_columns(session, [np.array([0.0, 0, 10, 10]), np.array([0.0, 1, 0, 4])])
    method = build_method(2, ", scale => 'none'")
    query = f"""SELECT cluster.predict(m, ARRAY[4.9, 4]) = cluster.predict(m, ARRAY[0, 0])
                FROM cluster.fit_from('SELECT ARRAY[x0, x1] FROM t', {method}) m"""
    assert fetch_scalar(session, query)


@pytest.mark.parametrize("option", ["metric => 'cosine'", "reduction => 'pca'", "missing => 'mean'"])
def test_rejects_inexact_options(session, option):
    with pytest.raises(errors.InvalidParameterValue, match="monothetic"):
        session.execute(f"SELECT {build_method(2, ', ' + option)}")
