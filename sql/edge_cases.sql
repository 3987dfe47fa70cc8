-- Inputs that have broken other tools.
\set VERBOSITY terse

-- Nothing, one row, only NULLs, one cluster.
SELECT cluster.fit(x, cluster.kmeans(3)) IS NULL AS no_model FROM generate_series(1, 0) x;
SELECT count(*) FROM cluster.assign('SELECT 1 AS id, 2 AS x WHERE false', cluster.kmeans(3));
SELECT * FROM cluster.assign('SELECT 1 AS id, 2 AS x', cluster.kmeans(3));
SELECT cluster.fit(x, cluster.kmeans(3)) IS NULL AS no_model FROM (VALUES (NULL::int), (NULL)) v(x);
SELECT cluster.label(x, cluster.kmeans(3)) OVER () FROM (VALUES (NULL::int[]), (NULL)) v(x);
SELECT cluster.label(CASE WHEN x > 1 THEN (x, x) END, cluster.kmeans(1)) OVER () FROM generate_series(1, 3) x;
SELECT cluster.label(x, cluster.kmeans(1), 0) OVER () FROM generate_series(1, 2) x;

-- Fewer distinct rows than k: one notice for the statement.
SELECT count(DISTINCT label) FROM (SELECT cluster.label(x, cluster.kmeans(75)) OVER () FROM generate_series(1, 40) x) l;
\set VERBOSITY default
SELECT part, count(label), max(label) FROM (
    SELECT part, cluster.label((x, x % 7), cluster.kmeans(3)) OVER (PARTITION BY part)
    FROM generate_series(1, 104) x, least((x - 1) / 2, 2) part) l GROUP BY part ORDER BY part;
\set VERBOSITY terse
SELECT count(model) FROM (SELECT cluster.fit(x, cluster.kmeans(3)) AS model FROM generate_series(0, 99) x GROUP BY x / 2) g;
SELECT count(cluster) FROM cluster.assign('SELECT x AS id, x, x / 2 AS g FROM generate_series(0, 99) x', cluster.kmeans(3), group_by => '{g}');
SELECT name, array_agg(label) FROM (
    SELECT name, cluster.label(x, method) OVER (PARTITION BY name ORDER BY x)
    FROM unnest('{1,1,2,2}'::int[]) x, (VALUES ('means', cluster.kmeans(3)), ('medoids', cluster.kmedoids(3))) m(name, method)) l
GROUP BY name ORDER BY name;
SELECT name, count(DISTINCT label) FROM (
    SELECT name, cluster.label((i % 50, i % 50 % 7), method) OVER (PARTITION BY name)
    FROM generate_series(1, 1000) i, (VALUES
        ('default', cluster.kmeans(40)), ('random', cluster.kmeans(40, init => 'random')), ('medoids', cluster.kmedoids(40)),
        ('start', cluster.kmeans(start => array_fill(0.0, '{40,2}')))) m(name, method)) l
GROUP BY name ORDER BY name;
SELECT size, center FROM cluster.clusters((SELECT cluster.fit((1, 2), cluster.kmeans(5)) FROM generate_series(1, 1000000)));

-- Things that change within a group.
SELECT cluster.fit(x, cluster.kmeans(1)) FROM (VALUES ('{1,2}'::int[]), ('{1,2,3}')) v(x);
SELECT cluster.fit(x, cluster.kmeans(1)) FROM (VALUES ('{}'::int[])) v(x);
SELECT cluster.fit(x, cluster.kmeans(x)) FROM generate_series(1, 2) x;
SELECT cluster.label(x, cluster.kmeans(x)) OVER () FROM generate_series(1, 2) x;

-- Weights.
SELECT cluster.fit(1, cluster.kmeans(1), -1);
SELECT cluster.fit(1, cluster.kmeans(1), NULL);
SELECT cluster.label(1, cluster.kmeans(1), 'NaN') OVER ();
SELECT cluster.fit_from('SELECT 1 AS x, NULL::int AS w', cluster.kmeans(1), weight => 'w');
SELECT x, cluster.label(x, cluster.kmeans(2), w) OVER () FROM (VALUES (1, 1e40), (2, 1e-40), (9, 1e-40), (10, 1)) v(x, w);

-- Missing values: NULL, NaN and infinity.
CREATE TEMP TABLE gaps AS SELECT * FROM (VALUES
    (1, 1::float8, 1::numeric), (2, 2, 3), (3, NULL, 2), (4, 'NaN', 'Infinity'), (5, 30, 32)) v(id, a, b);
SELECT id, cluster FROM cluster.assign('gaps', cluster.kmeans(2));
SELECT id, cluster FROM cluster.assign('gaps', cluster.kmeans(2, missing => 'mean'));
SELECT id, cluster FROM cluster.assign('gaps', cluster.kmeans(2, missing => 'error'));
SELECT missing, cluster.predict(cluster.fit_from('SELECT * FROM gaps WHERE id NOT IN (3, 4)', cluster.kmeans(2, missing => missing)), (NULL::int, 99)) FROM unnest('{skip,mean}'::text[]) missing;

-- Extreme magnitudes give the same clusters, or a clean error.
CREATE FUNCTION pg_temp.labels(factor float8, shift float8, scale text) RETURNS int[] LANGUAGE sql AS $$
    SELECT array_agg(label) FROM (SELECT cluster.label((x * factor + shift, x % 2 * factor), cluster.kmeans(3, scale => scale)) OVER ()
                                  FROM unnest('{0,2,4,51,53,100}'::int[]) x) l $$;
SELECT scale, factor, shift, pg_temp.labels(factor, shift, scale)
FROM (VALUES ('none', 1::float8, 0::float8), ('none', 1, 1.7e15), ('none', 1e90, 0), ('auto', 1, 1.7e15), ('auto', 1e280, 0), ('auto', 1e-280, 0)) v(scale, factor, shift);
SELECT pg_temp.labels(1e306, 0, 'auto');
SELECT pg_temp.labels(1e-308, 0, 'auto');
SELECT pg_temp.labels(1e200, 0, 'none');
SELECT pg_temp.labels(1e-200, 0, 'none');
SELECT cluster.fit(x, cluster.kmeans(2)) FROM unnest('{-1e308,1e308}'::float8[]) x;
SELECT cluster.predict(cluster.fit(x, cluster.kmeans(2)), 1e300::float8) FROM generate_series(1, 3) x;
SELECT cluster.fit(1e400, cluster.kmeans(1));
SELECT cluster.fit(array_fill(1, '{16001}'), cluster.kmeans(1));

-- Heavy tails are pointed out, and the remedy works.
\set VERBOSITY default
CREATE TEMP TABLE tails AS SELECT i AS id, 1e6 / i ^ 2 AS spend FROM generate_series(1, 500) i;
SELECT max(size) > 450 AS lopsided FROM cluster.clusters(cluster.fit_from('tails', cluster.kmeans(3)));
SELECT max(size) > 450 AS lopsided FROM cluster.clusters(cluster.fit_from('tails', cluster.kmeans(3, transform => 'auto')));
