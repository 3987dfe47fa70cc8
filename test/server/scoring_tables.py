"""A table with a column of every kind, for the tests of cluster.to_sql and cluster.contributions.

The rows with an `id` above 240 are not for fitting. They have other spellings, unseen categories and values
outside the training range.
"""

from backend import Connection, fetch_scalar

CREATE_TABLE = r"""
    SELECT setseed(0.25);
    CREATE TYPE tier AS ENUM ('low', 'mid', 'high');
    CREATE TABLE t AS
    SELECT id, g * 3 + 4 * random() * spread AS x, (g % 2 * 4 + 4 * random() * spread)::real AS y,
           exp(g + 2 * random() * spread)::numeric(10, 2) AS amount,
           (g * 2 + 5 * random() * spread)::integer AS visits,
           (20 * g + 40 * random())::numeric(5, 2)::money AS price,
           (0.05 + 0.2 * g + 0.5 * random()) AS share,
           random() < 0.2 + 0.3 * g AS flag, random() < 0.8 - 0.3 * g AS flag2, random() < 0.5 AS flag3,
           date '2020-01-01' + (g * 200 + 300 * random())::integer AS day,
           timestamptz '2021-03-01 00:00+00' + (g + 2 * random()) * interval '30 days' AS seen,
           (g + 2 * random()) * interval '5 months 3 hours' AS tenure,
           time '22:00' + (g + 2 * random()) * interval '3 hours' AS clock,
           (timetz '22:00+05:45' + (g + 2 * random()) * interval '3 hours') AS zoned_clock,
           (22 + 3 * g + 5 * random())::integer % 24 AS hour,
           (enum_range(NULL::tier))[1 + (g + (random() < 0.3)::integer) % 3] AS tier,
           4611686018427387904 + (g + (random() < 0.3)::integer) AS cell,
           ARRAY[g + 2 * random(), 2 * random() - g, random()] AS scores,
           point(170 + 8 * g - 360 * (g / 2) + random(), 10 * g + 20 * random()) AS place,
           CASE WHEN random() > 0.1 THEN g * 10 + 20 * random() END AS income,
           CASE WHEN id % 17 = 0 THEN 999 WHEN id % 19 = 0 THEN 'NaN'
                WHEN id % 7 > 0 THEN 20 + g * 10 + round(20 * random()) END AS age,
           CASE WHEN id <= 240
                THEN (ARRAY['Straße', 'it''s', 'a\b "c" %s', '?', NULL, ' '])[1 + g + (3 * random())::integer]
                ELSE (ARRAY[' STRASSE', E'IT''S\u00A0', 'A\B "C" %S', 'new', '', ' ? ',
                            E'\u017Ftra\u1E9Ee'])[1 + id % 7]
           END AS "na""me\'"
    FROM (SELECT id, id % 3 AS g, CASE WHEN id <= 240 THEN 1 ELSE 2 END AS spread
          FROM generate_series(1, 320) id) s
"""
NAME = "na\"me\\'"
NUMBERS = ["x", "y", "amount"]
MIXED = ["x", "visits", "flag", "tier", NAME]
INCOMPLETE = ["x", "income", "age", "y"]
SENTINELS = """missing_values => '{"age": [999]}'"""
ORDINAL_AND_CYCLIC = """feature_types => '{"tier": "ordinal", "hour": {"type": "cyclic", "period": 24}}'"""

# Each is a call of a constructor, and its features.
FORMULA_MODELS = [
    ("kmeans(4)", MIXED),
    ("kmeans(1)", INCOMPLETE[:2]),
    ("kmeans(4)", ["price", "day", "seen", "tenure", "clock", "zoned_clock"]),
    ("kmeans(4, categorical => '{cell,visits}')", ["cell", "visits", "x"]),
    (f"kmeans(4, {ORDINAL_AND_CYCLIC})", ["tier", "hour", "x"]),
    ("""kmeans(4, transform => '{"x": "sqrt", "y": "rank", "amount": "log"}')""", NUMBERS),
    ("""kmeans(4, scale => 'range', feature_weights => '{"x": 0, "y": 3}')""", NUMBERS),
    (f"kmeans(4, missing => 'mean', {SENTINELS})", [*INCOMPLETE, NAME]),
    (f"kmeans(4, missing => 'skip', {SENTINELS})", [*INCOMPLETE, NAME]),
    (r"""kmeans(4, missing_values => '{"na\"me\\''": ["?"]}')""", MIXED),
    (r"""kmeans(4, feature_types => '{"na\"me\\''": "exact_text"}')""", MIXED),
    ("kmeans(4, metric => 'manhattan')", MIXED),
    ("kmeans(4, metric => 'cosine')", ["scores"]),
    ("kmeans(4, metric => 'correlation')", ["scores", "x"]),
    ("kmeans(4, metric => 'mahalanobis')", NUMBERS),
    ("kmeans(4, metric => 'haversine')", ["place"]),
    ("kmeans(4, reduction => 'pca', dimensions => 3)", MIXED),
    ("kmeans(4, reduction => 'whiten', metric => 'cosine', dimensions => 2)", NUMBERS),
    ("kmedoids(4)", MIXED),
    ("kmedoids(4, metric => 'chebyshev')", NUMBERS),
    ("kmedoids(4, metric => 'minkowski', p => 16)", MIXED),
    ("kmedoids(4, metric => 'hamming')", ["flag", "flag2", "tier", NAME]),
    ("kmedoids(3, metric => 'jaccard')", ["flag", "flag2", "flag3"]),
    (f"kmedoids(6, metric => 'gower', {SENTINELS})", ["income", "age", NAME]),
    ("fcm(3)", MIXED),
    ("pcm(3)", NUMBERS),
    ("gustafson_kessel(3)", NUMBERS),
    ("gath_geva(3)", NUMBERS),
    ("em(3)", MIXED),
    ("em(3, covariance => 'tied', reduction => 'pca', dimensions => 2)", NUMBERS),
    ("em(3, covariance => 'spherical')", NUMBERS),
    (
        """em(3, distributions => '{"amount": "lognormal", "share": "logit", "visits": "poisson"}')""",
        ["amount", "share", "visits", "x"],
    ),
    (f"em(3, missing => 'marginalize', {SENTINELS})", [*INCOMPLETE, NAME]),
    (
        f"em(3, covariance => 'diagonal', missing => 'marginalize', {SENTINELS},"
        """ distributions => '{"age": "poisson"}', transform => '{"income": "rank"}')""",
        INCOMPLETE,
    ),
]


def fit_model(connection: Connection, method: str, features: list[str]) -> str:
    """Returns the text of the model."""
    query = f"SELECT cluster.fit_from('SELECT * FROM t WHERE id <= 240', cluster.{method}, %s)::text"
    return str(fetch_scalar(connection, query, features))
