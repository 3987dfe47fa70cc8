-- From columns to points: types, scaling, transforms, categories and metrics.
\set VERBOSITY terse
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
SET timezone = 'UTC';

CREATE DOMAIN amount AS numeric CHECK (VALUE >= 0);
CREATE TYPE tier AS ENUM ('gold', 'basic');
SELECT feature, value, display FROM cluster.centers((SELECT cluster.fit(t, cluster.kmeans(1)) FROM (SELECT
    2::int2 AS small, 3::int8 AS big, 0.5::real AS single, 12.5::amount AS amount, 12.34::money AS cash, true AS flag,
    date '1970-02-01' AS day, timestamp '1970-01-01 00:01:00' AS moment, timestamptz '1970-01-01 02:00+01' AS zoned,
    interval '1 day 1 hour' AS span, point(4, 5) AS place, '{6,7}'::amount[] AS amounts, '{{8},{9}}'::real[] AS grid,
    'gold'::tier AS tier, 'x'::char(3) AS padded, 'y'::varchar AS varying) t));
SELECT cluster.fit(t, cluster.kmeans(1)) FROM (SELECT '{}'::json AS payload) t;
SELECT cluster.predict(cluster.fit(date '2020-01-01', cluster.kmeans(1)), timestamp '2020-01-01');

-- numeric is rounded exactly as its cast rounds it.
SELECT count(*), count(*) FILTER (WHERE (SELECT value FROM cluster.centers(model)) <> x::float8) AS wrong
FROM (SELECT x, cluster.fit(x, cluster.kmeans(1)) AS model
      FROM generate_series(-280, 280, 7) e, generate_series(1, 40, 3) digits,
           CAST(left('-9007199254740993141592653589793238462643383', digits + 1) || 'e' || e - digits AS numeric) x
      GROUP BY x) m;

-- Scaling, seen through the distance of 11 from the mean, 4, of 1, 2, 3, 4, 10: 7 over 1, sqrt(10), 9 and 2.
SELECT scale, round(cluster.distance(cluster.fit(x, cluster.kmeans(1, scale => scale)), 11)::numeric, 6)
FROM unnest('{1,2,3,4,10}'::int[]) x, unnest('{none,auto,standard,range,robust}'::text[]) scale GROUP BY scale ORDER BY scale;
-- Coinciding quartiles fall back to the deviation, 4. Under 'auto' a flag's values are 1 apart. Geometry is left alone.
SELECT cluster.distance(cluster.fit(x, cluster.kmeans(1, scale => 'robust')), 10) AS robust, cluster.distance(cluster.fit(x, cluster.kmeans(1)), 12)::real AS flag,
       cluster.distance(cluster.fit(point(x, 0), cluster.kmeans(1)), point(12, 0)) AS point,
       cluster.distance(cluster.fit(x || array_fill(0, '{64}'), cluster.kmeans(1)), 12 || array_fill(0, '{64}')) AS long_array
FROM unnest('{0,0,0,0,10}'::int[]) x;

-- Centres come back in the data's units: exp(mean(ln(1 + x))) - 1 = 9, mean(sqrt(x))^2 = 4, and the median.
SELECT feature, round(value::numeric, 9) AS value FROM cluster.centers((
    SELECT cluster.fit(t, cluster.kmeans(1, transform => '{"a": "log", "b": "SQRT", "c": "rank"}'))
    FROM (VALUES (0, 0, 1), (9, 1, 5), (99, 25, 1000)) t(a, b, c)));

-- Any two values of a category are as far apart as those of a flag, and a new one differs from all.
CREATE TEMP TABLE pets AS SELECT * FROM (VALUES ('cat', 1, 7), ('cat', 2, 7), ('dog', 3, 8), ('eel', 100, 9), ('eel', 101, 9)) v(kind, age, code);
SELECT cluster, feature, value, display, round(share::numeric, 2) AS share
FROM cluster.centers(cluster.fit_from('pets', cluster.kmeans(2, categorical => '{code}')));
SELECT other, cluster.distance(cluster.fit(kind, cluster.kmedoids(1), age), other) FROM pets, unnest('{eel,cat,yak}'::text[]) other GROUP BY 1 ORDER BY 1;
SELECT cluster.fit(md5(i::text), cluster.kmeans(2)) FROM generate_series(1, 50) i;
SELECT cluster.fit(t, cluster.kmeans(2)) FROM (SELECT 'c' || i % 1001 AS city FROM generate_series(1, 9000) i) t;
SELECT cluster.fit(t, cluster.kmeans(2)) FROM (VALUES ('12,5'), ('7,25')) t(price);
SELECT (cluster.info(cluster.fit(t, cluster.kmeans(2, categorical => '{zip}')))).k FROM (VALUES ('01234'), ('90210')) t(zip);
SELECT cluster.fit_from('pets', cluster.kmeans(2, metric => 'cosine'));
SELECT cluster.fit_from('pets', cluster.kmeans(2, transform => '{"kind": "log"}'));

-- The centre suits the metric: a median, a direction, a place on the 180th meridian.
SELECT center FROM cluster.clusters((SELECT cluster.fit(x, cluster.kmeans(1, metric => 'manhattan')) FROM unnest('{1,2,100}'::int[]) x));
SELECT size, center FROM cluster.clusters((SELECT cluster.fit((x, y), cluster.kmeans(2, metric => 'cosine'))
                                           FROM (VALUES (3, 4), (30, 40), (0, -1), (0, 0)) v(x, y)));
SELECT abs(center[1]) < 1e-9 AS on_equator, abs(center[2]) AS longitude
FROM cluster.clusters((SELECT cluster.fit((0, lon), cluster.kmeans(1, metric => 'haversine')) FROM unnest('{179,-179}'::int[]) lon));
SELECT cluster.fit((120, 30), cluster.kmeans(1, metric => 'haversine'));
SELECT cluster.fit(t, cluster.kmeans(1, metric => 'haversine')) FROM (SELECT 1 AS lng, 2 AS lon) t;
SELECT cluster.fit(t, cluster.kmeans(1)) IS NOT NULL AS fitted FROM (SELECT 1 AS lat, 2 AS lon) t;
SELECT cluster.fit((1, 2, 3), cluster.kmeans(1, metric => 'haversine'));
SELECT cluster.fit((1, 2), cluster.kmedoids(1, metric => 'jaccard'));
SELECT cluster.kmedoids(2, metric => 'minkowski');
SELECT cluster.kmedoids(2, p => 3);
SELECT cluster.kmedoids(2, metric => 'haversine', scale => 'standard');
SELECT cluster.kmedoids(2, metric => 'mahalanobis', covariance => '{{1,2},{2,1}}');

-- Pairs. A degree of a great circle is 6371008.8 * pi / 180 = 111195.080234 metres.
SELECT name, round(distance::numeric, 6) FROM (VALUES
    ('euclidean', cluster.distance_between((0, 0), (3.0, 4))),
    ('manhattan', cluster.distance_between(ARRAY[0, 0], ARRAY[3, 4.0], 'manhattan')),
    ('chebyshev', cluster.distance_between((0, 0), (3, 4), 'chebyshev')),
    ('minkowski', cluster.distance_between((0, 0, 0), (3, 4, 5), 'minkowski', p => 3)),
    ('mahalanobis', cluster.distance_between((0, 0), (6, 4), 'mahalanobis', covariance => '{{4,0},{0,1}}')),
    ('cosine', cluster.distance_between((1, 0), (0, 5), 'cosine')),
    ('correlation', cluster.distance_between((1, 2, 3), (30, 20, 10), 'correlation')),
    ('hamming', cluster.distance_between((1, 'a', 2, true), (1, 'b', 2, true), 'hamming')),
    ('jaccard', cluster.distance_between((true, true, false, false), (true, false, false, false), 'jaccard')),
    ('haversine', cluster.distance_between(point(179.5, 0), point(-179.5, 0), 'haversine')),
    ('over the pole', cluster.distance_between((89.5, 10), (89.5, -170), 'haversine')),
    ('missing', cluster.distance_between((1, NULL::int), (1, 2)))) v(name, distance);
SELECT cluster.distance_between(a, b, feature_weights => '{"y": 2}') FROM (SELECT 0 AS x, 0 AS y) a, (SELECT 2 AS y, 3 AS x) b;
SELECT cluster.distance_between((1, 2), (1, 2, 3));
SELECT cluster.distance_between(1, 2, 'gower');

DROP DOMAIN amount;
DROP TYPE tier;
