\i sql/fixtures/classic_data.sql
\set VERBOSITY terse
CREATE TEMP VIEW flowers AS SELECT id, sepal_length, sepal_width, petal_length, petal_width FROM iris;
CREATE FUNCTION pg_temp.outcome(source text, method cluster.method, OUT objective numeric, OUT sizes float8[])
LANGUAGE sql AS $$
    SELECT round((cluster.info(model)).objective::numeric, 6), ARRAY(SELECT size FROM cluster.clusters(model))
    FROM cluster.fit_from(source, method) model $$;

-- The known optima of iris: 78.851441 with sizes 62, 50, 38, and 139.820496 when standardised.
SELECT name, o.* FROM (VALUES
    ('default', cluster.kmeans(3, scale => 'none')),
    ('k-means++', cluster.kmeans(3, scale => 'none', init => 'KMeans++', restarts => 30)),
    ('random', cluster.kmeans(3, scale => 'none', init => 'random', algorithm => 'lloyd', restarts => 50)),
    ('hartigan', cluster.kmeans(3, scale => 'none', algorithm => 'hartigan')),
    ('standardised', cluster.kmeans(3))) m(name, method), pg_temp.outcome('flowers', method) o;

-- k-medoids: 98.131155.
SELECT objective FROM pg_temp.outcome('flowers', cluster.kmedoids(3, scale => 'none'));

-- A start keeps its order. With no iterations the centres are the start.
SELECT sizes FROM pg_temp.outcome('flowers',
    cluster.kmeans(start => '{{6.9,3.1,5.7,2.1},{5,3.4,1.5,0.2},{5.9,2.7,4.4,1.4}}', scale => 'none'));
SELECT cluster, center FROM cluster.clusters(cluster.fit_from('faithful', cluster.kmeans(start => '{{4,80},{2,55}}', max_iterations => 0)));

-- From centres 1 and 3.3, Lloyd stops at {0, 2}, {3.3} with 2. Hartigan moves the 2 and reaches 0.845.
SELECT algorithm, o.* FROM unnest('{lloyd,hartigan}'::text[]) algorithm,
    pg_temp.outcome('VALUES (0), (2), (3.3)', cluster.kmeans(start => '{{1},{3.3}}', algorithm => algorithm, scale => 'none')) o;

-- Exact: 1..12 in three runs of four costs 3 * 5. Four unit squares cost 4 * 2.
SELECT * FROM pg_temp.outcome('SELECT generate_series(1, 12)', cluster.kmeans(3, algorithm => 'exact', scale => 'none'));
SELECT * FROM pg_temp.outcome('SELECT 9 * (i / 4) + i % 2 AS x, i / 2 % 2 AS y FROM generate_series(0, 15) i',
                              cluster.kmeans(4, algorithm => 'exact', scale => 'none'));
SELECT cluster.fit_from('flowers', cluster.kmeans(3, algorithm => 'exact'));

-- Centres, spreads and sizes are those of the rows, in the data's units.
CREATE TEMP TABLE models AS SELECT cluster.fit_from('faithful', cluster.kmeans(2)) AS model;
SELECT cluster, abs(value - mean) < 1e-9 AS mean, abs(stddev - spread) < 1e-9 AS stddev, size = count AS size
FROM models, cluster.centers(model) JOIN cluster.clusters(model) USING (cluster)
JOIN (SELECT cluster.predict(model, f) AS cluster, avg(waiting) AS mean, stddev_pop(waiting) AS spread, count(*)
      FROM faithful f, models GROUP BY 1) actual USING (cluster)
WHERE feature = 'waiting' ORDER BY 1;
SELECT method, k, rows, skipped, converged, scale, metric, features FROM models, cluster.info(model);

-- Options are checked at once.
SELECT cluster.kmeans(0);
SELECT cluster.kmeans(100001);
SELECT cluster.kmeans(2, init => 'kmeens++');
SELECT cluster.kmeans(2, algorithm => 'fast');
SELECT cluster.kmeans(2, scale => 'z');
SELECT cluster.kmeans(2, missing => 'marginalize');
SELECT cluster.kmeans(2, transform => 'exp');
SELECT cluster.kmeans(2, transform => '{"a": "exp"}');
SELECT cluster.kmeans(2, restarts => 0);
SELECT cluster.kmeans(2, max_iterations => -1);
SELECT cluster.kmeans(2, tolerance => 'NaN');
SELECT cluster.kmeans(2, feature_weights => '{"a": -1}');
SELECT cluster.kmeans(2, feature_weights => '[1, 2]');
SELECT cluster.kmeans(3, start => '{{1},{2}}');
SELECT cluster.kmeans(start => '{1,2}');
SELECT cluster.kmeans(start => '{{1},{NULL}}');
SELECT cluster.kmeans(start => '{{1},{Infinity}}');
SELECT cluster.kmeans(start => '{{1},{2}}', restarts => 2);
SELECT cluster.kmeans(start => '{{1},{2}}', init => 'random');
SELECT cluster.kmeans(2, algorithm => 'exact', init => 'random');
SELECT cluster.kmeans(2, metric => 'chebyshev');
SELECT cluster.kmeans(2, metric => 'cosine', algorithm => 'hartigan');
SELECT cluster.fit_from('faithful', cluster.kmeans(start => '{{1},{2}}'));
SELECT cluster.kmeans(2, scale => 'RANGE', seed => NULL)::text = cluster.kmeans(2, scale => 'range')::text AS one_spelling;
