-- Sources that do not fit in cluster.max_memory.
\set VERBOSITY terse
SELECT setseed(0.5);
CREATE TABLE visits AS
SELECT id, id % 4 * 6 + random() + random() AS a, CASE WHEN id % 1000 > 0 THEN id % 4 % 3 * 50 + 9 * random() END AS b,
       ARRAY[random() + id % 2 * 3, random() + id % 4 * 2] AS pair, 'kind ' || id % 4 / 2 AS kind, id % 3 AS w
FROM generate_series(1, 120000) id;
ANALYZE visits;
CREATE TEMP TABLE methods AS SELECT * FROM (VALUES
    ('kmeans', cluster.kmeans(4)), ('filled', cluster.kmeans(4, missing => 'mean', scale => 'range')), ('fcm', cluster.fcm(4)),
    ('em', cluster.em(4, missing => 'marginalize'))) m(name, method);
SET client_min_messages = warning;
CREATE TEMP TABLE in_memory AS SELECT name, cluster.fit_from('visits', method, weight => 'w') AS model FROM methods;
SET cluster.max_memory = '6MB';
CREATE TEMP TABLE streamed AS SELECT name, cluster.fit_from('visits', method, weight => 'w') AS model FROM methods;
RESET client_min_messages;

-- The objective agrees to 0.1%, and the counts and sizes are exact.
SELECT name, m.path, s.path, abs(s.objective / m.objective - 1) < 0.001 AS objective, s.rows = m.rows AND s.skipped = m.skipped AS counts,
       ARRAY(SELECT size FROM cluster.clusters(streamed.model)) = ARRAY(SELECT size FROM cluster.clusters(in_memory.model)) AS sizes,
       s.passes <= 5 AS few_passes
FROM in_memory JOIN streamed USING (name), cluster.info(in_memory.model) m, cluster.info(streamed.model) s ORDER BY name;

-- assign labels every row, and tells once of those it skipped. The clusters are id % 4.
SELECT count(*), count(cluster), count(DISTINCT (id % 4, cluster)) FILTER (WHERE cluster IS NOT NULL) AS pairings
FROM cluster.assign('SELECT * FROM visits; -- all', cluster.kmeans(4), exclude => '{w}');

-- Also if it could use none.
SELECT count(*), count(cluster) FROM cluster.assign('SELECT id, a, md5(id::text) AS code, NULL::float8 AS b FROM visits', cluster.kmeans(4, categorical => '{code}'));

-- The sample keeps a row that most of the table repeats, and three far outliers.
SELECT size FROM cluster.clusters(cluster.fit_from(
    'SELECT CASE WHEN id % 40000 = 7 THEN 1e5 WHEN id % 3 > 0 THEN 0 ELSE 100 + a END AS x, id % 3 = 0 AND w = 0 AS y, 0 AS z, 1 AS t FROM visits',
    cluster.kmeans(3)));

-- And a feature that only three rows have: their mean is 61000.
SELECT round(sum(value * size) / sum(size)) AS mean FROM cluster.fit_from(
    'SELECT a, pair, CASE WHEN id % 40000 = 20000 THEN 1000 + id END AS rare FROM visits', cluster.kmeans(1, missing => 'mean')) model,
    cluster.centers(model) JOIN cluster.clusters(model) USING (cluster) WHERE feature = 'rare';

-- What cannot be done in passes.
\set VERBOSITY sqlstate
SELECT cluster.fit_from('SELECT a, b, pair, random() FROM visits WHERE b IS NOT NULL', cluster.kmeans(2));
SELECT cluster.fit_from('visits', cluster.kmeans(2, missing => 'error'));
SELECT cluster.fit_from('visits', cluster.kmedoids(2));
SELECT cluster.fit((a, b, pair), cluster.kmeans(2)) FROM visits;
\set VERBOSITY terse
RESET cluster.max_memory;

-- The pieces by hand. A step from 0 and 10 gives the means of 1..4 and of 6..9, whether it is merged or not.
CREATE TEMP TABLE start AS SELECT cluster.fit(x, cluster.kmeans(start => '{{0},{10}}', max_iterations => 0, scale => 'none')) AS model
FROM unnest('{0,10}'::int[]) x;
SELECT size, center FROM start, cluster.clusters(cluster.update(model, (
    SELECT cluster.merge(step) FROM (
        SELECT cluster.step(ARRAY[x], model) FROM generate_series(1, 9) x WHERE x <> 5 GROUP BY x % 3) parts)));
SELECT size, center FROM cluster.clusters(cluster.first_model(
    (SELECT cluster.overview(ARRAY[x], cluster.kmeans(2)) FROM unnest('{1,2,3,20,NULL}'::int[]) x), cluster.kmeans(2)));

-- Rows that come again and again are not all in or all out: of 40,000 values, a sample of 2,000 holds nearly as many.
SELECT k > 1800 AS varied FROM cluster.info(cluster.first_model(
    (SELECT cluster.overview(ARRAY[i % 40000], cluster.kmeans(2), 1, 2000) FROM generate_series(1, 400000) i),
    cluster.kmeans(1900)));

SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT cluster.overview(ARRAY[a], cluster.kmeans(2)) FROM visits;
SELECT sum(size) FROM start, cluster.clusters(cluster.update(model, (SELECT cluster.step(ARRAY[a], (SELECT model FROM start)) FROM visits)));
RESET ALL;

SELECT cluster.step(ARRAY[1, 2], model) FROM start;
SELECT cluster.step(ARRAY[1], cluster.fit_from('VALUES (1)', cluster.kmedoids(1)));
SELECT cluster.update(cluster.fit_from('VALUES (1)', cluster.kmeans(1)), cluster.step(ARRAY[1], model)) FROM start;
SELECT cluster.update(model, '\x0102') FROM start;
SELECT cluster.first_model(cluster.step(ARRAY[1], model), cluster.kmeans(1)) FROM start;
SELECT cluster.step_row(NULL, '{1}', model) FROM start;

DROP TABLE visits;
