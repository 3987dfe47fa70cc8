"""cluster.to_sql, whose expressions run in a database without the extension."""

import json

import pytest
from psycopg.errors import FeatureNotSupported, InvalidParameterValue

from backend import connect, fetch_scalar
from scoring_tables import (
    CREATE_TABLE,
    FORMULA_MODELS,
    INCOMPLETE,
    MIXED,
    NAME,
    NUMBERS,
    SENTINELS,
    fit_model,
)


@pytest.fixture(scope="module")
def databases():
    """Connections to two databases with the table `t`. Only the first has the extension."""
    names = ("with_extension", "without_extension")
    with connect() as admin:
        for name in names:
            admin.execute(f"CREATE DATABASE {name}")
        with connect(names[0]) as source, connect(names[1]) as target:
            source.execute("CREATE EXTENSION pg_clustering")
            for connection in (source, target):
                connection.execute(CREATE_TABLE)
                connection.execute("SET jit = off")
            target.execute("SET standard_conforming_strings = off; SET TimeZone = 'Asia/Kathmandu'")
            yield source, target
        for name in names:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def source(databases):
    return databases[0]


def export_model(connection, model, arguments=""):
    return fetch_scalar(connection, f"SELECT cluster.to_sql(%s::cluster.model{arguments})", model)


def predict_rows(connection, model, rows="t"):
    query = f"SELECT id, cluster.predict(%s::cluster.model, t) FROM {rows} ORDER BY id"
    return connection.execute(query, [model]).fetchall()


def evaluate_expression(connection, expression, rows="t"):
    return connection.execute(f"SELECT id, {expression} FROM {rows} ORDER BY id").fetchall()


@pytest.mark.parametrize(("method", "features"), FORMULA_MODELS)
def test_expression_equals_predict(databases, method, features):
    source, target = databases
    model = fit_model(source, method, features)
    expected = predict_rows(source, model)
    assert len({cluster for _, cluster in expected}) > 1
    requires_subquery = method.startswith("em(3, missing => 'marginalize'")
    for subquery in ("true", "NULL" if requires_subquery else "false"):
        expression = export_model(source, model, f", subquery => {subquery}")
        assert evaluate_expression(target, expression) == expected


def test_prices_shift_the_boundaries(databases):
    source, target = databases
    model = fit_model(source, "kmeans(3)", NUMBERS)
    priced = json.loads(model)
    priced["state"]["prices"] = [0, 2, -1]
    expected = predict_rows(source, json.dumps(priced))
    assert expected != predict_rows(source, model)
    assert evaluate_expression(target, export_model(source, json.dumps(priced))) == expected


@pytest.mark.parametrize("method", ["kmeans(4)", "em(3)"])
def test_default_expression_defines_generated_column(databases, method):
    source, target = databases
    model = fit_model(source, method, [name for name in MIXED if name != "tier"] + ["day", "seen"])
    with target.transaction(force_rollback=True):
        target.execute(
            f"ALTER TABLE t ADD c integer GENERATED ALWAYS AS ({export_model(source, model)}) STORED"
        )
        assert evaluate_expression(target, "c") == predict_rows(source, model)


@pytest.mark.parametrize(
    "method",
    [
        "kmedoids(3, scale => 'none')",
        "kmedoids(3, metric => 'minkowski', p => 16, scale => 'range')",
        "kmeans(3, metric => 'cosine')",
        "kmeans(3, transform => 'rank')",
        "pcm(3, scale => 'none', eta => '{100}')",
        "em(3, scale => 'range')",
    ],
)
def test_extreme_values_do_not_raise(source, method):
    training = "SELECT g * (g % 3) AS x, g % 2 * 1000 * g AS y FROM generate_series(0, 29) g"
    model = fetch_scalar(source, f"SELECT cluster.fit_from(%s, cluster.{method}, '{{x,y}}')::text", training)
    values = "unnest('{0,5e-324,-1e-320,1e-200,1e-30,7,NaN,Infinity,NULL}'::float8[])"
    rows = f"(SELECT row_number() OVER () AS id, x, y FROM {values} x, {values} y) t"
    assert evaluate_expression(source, export_model(source, model), rows) == predict_rows(source, model, rows)


@pytest.mark.parametrize(
    ("method", "features", "change"),
    [
        ("kmeans(3, missing => 'error')", NUMBERS, "x = NULL"),
        ("""em(3, distributions => '{"amount": "lognormal"}')""", NUMBERS, "amount = 0"),
        ("kmeans(3, metric => 'haversine')", ["place"], "place = '(0, 91)'"),
        ("kmeans(3)", ["scores"], "scores = '{1,2,3,4}'"),
        (
            """kmeans(3, missing => 'mean',
                      feature_types => '{"hour": {"type": "ordinal",
                                                  "levels": [0,1,2,3,4,5,6,7,8,9,22,23]}}')""",
            ["hour"],
            "hour = 12",
        ),
    ],
)
def test_row_that_predict_rejects_is_null(source, method, features, change):
    expression = export_model(source, fit_model(source, method, features))
    with source.transaction(force_rollback=True):
        source.execute(f"UPDATE t SET {change}")
        assert {cluster for _, cluster in evaluate_expression(source, expression)} == {None}


def test_cyclic_feature_has_exact_phase(source):
    rows = "(SELECT id, id * 3.7::float8 ^ id AS x FROM generate_series(1, 150) id) t"
    method = """cluster.kmeans(4, feature_types => '{"x": {"type": "cyclic", "period": 7}}')"""
    model = fetch_scalar(source, f"SELECT cluster.fit(t, {method})::text FROM {rows}")
    assert evaluate_expression(source, export_model(source, model), rows) == predict_rows(source, model, rows)


def test_wide_array_has_linear_size(source):
    sizes = []
    for width in (600, 2400):
        rows = f"""(SELECT id, ARRAY(SELECT sin(mod(id, 3) * j + id)
                                     FROM generate_series(1, {width}) j) AS _v1
                    FROM generate_series(1, 12) id) t"""
        model = fetch_scalar(
            source, f"SELECT cluster.fit(t, cluster.kmeans(2, metric => 'cosine'))::text FROM {rows}"
        )
        expression = export_model(source, model)
        assert evaluate_expression(source, expression, rows) == predict_rows(source, model, rows)
        sizes.append(len(expression))
    assert sizes[1] < 4.5 * sizes[0]


@pytest.mark.parametrize(("features", "names"), [("(x, flag)", "{x,flag}"), ("scores", "{scores}")])
def test_features_name_the_columns_of_unnamed_model(source, features, names):
    model = fetch_scalar(source, f"SELECT cluster.fit({features}, cluster.kmeans(3))::text FROM t")
    query = f"SELECT id, cluster.predict(%s::cluster.model, {features}) FROM t ORDER BY id"
    expression = export_model(source, model, f", features => '{names}'")
    assert evaluate_expression(source, expression) == source.execute(query, [model]).fetchall()
    with pytest.raises(InvalidParameterValue, match='"features" has 4 names'):
        export_model(source, model, ", features => '{a,b,c,d}'")


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_other_database_encodings(observer, encoding):
    observer.execute(f"CREATE DATABASE encoded ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    try:
        with connect("encoded") as connection:
            connection.execute("SET client_encoding = UTF8; CREATE EXTENSION pg_clustering")
            rows = "unnest('{Maß,à la,Été,MASS,\" À LA \",été,other}'::text[]) WITH ORDINALITY t(word, id)"
            fit = f"SELECT cluster.fit(t, cluster.kmeans(3))::text FROM {rows} WHERE id <= 3"
            model = fetch_scalar(connection, fit)
            actual = evaluate_expression(connection, export_model(connection, model), rows)
            assert actual == predict_rows(connection, model, rows)
    finally:
        observer.execute("DROP DATABASE encoded WITH (FORCE)")


@pytest.mark.parametrize(
    ("method", "features", "arguments", "message"),
    [
        ("hdbscan(10)", NUMBERS, "", "cluster.hdbscan model to SQL"),
        ("agglomerative(3)", NUMBERS, "", "stored training rows"),
        ("kmeans(3, reduction => 'umap')", NUMBERS, "", "reduction 'umap'"),
        (
            f"em(2, missing => 'marginalize', {SENTINELS})",
            INCOMPLETE,
            ", subquery => false",
            "without a subquery",
        ),
    ],
)
def test_unsupported_model_is_rejected(source, method, features, arguments, message):
    with pytest.raises(FeatureNotSupported, match=message):
        export_model(source, fit_model(source, method, features), arguments)


def test_method_that_auto_selects_is_exported(source):
    model = fit_model(source, "auto(3)", ["x", "visits", NAME])
    assert evaluate_expression(source, export_model(source, model)) == predict_rows(source, model)
