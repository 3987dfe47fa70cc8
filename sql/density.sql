\i sql/fixtures/classic_data.sql
CREATE FUNCTION pg_temp.labels(xs float8[], method cluster.method) RETURNS integer[] LANGUAGE sql
    AS 'SELECT array_agg(n) FROM (SELECT cluster.label(x, method) OVER () AS n FROM unnest(xs) x) q';
CREATE FUNCTION pg_temp.summary(model cluster.model, OUT sizes float8[], OUT noise float8) LANGUAGE sql
    AS 'SELECT ARRAY(SELECT size FROM cluster.clusters(model)), noise FROM cluster.info(model)';

-- A row counts itself, a distance of exactly eps counts, and a border row joins the nearest core row.
SELECT x, (cluster.assignment(x, cluster.dbscan(1, 4)) OVER ()).* FROM unnest('{-1,-0.5,0,0.75,1.75,2.5,2.75,9}'::float8[]) x;
SELECT x, (cluster.assignment(x, cluster.dbscan(1, 4)) OVER ()).is_core FROM unnest('{-1,-0.5,0,1,2,2.5,3}'::float8[]) x;
SELECT pg_temp.labels('{-1,-0.5,0,1,2,2.5,3}', cluster.dbscan(1, 4)) <@ '{1,2}' AS no_noise;
SELECT pg_temp.labels('{1,1.1,1.2}', cluster.dbscan(1, 3)), pg_temp.labels('{1,1.1}', cluster.dbscan(1, 3));
SELECT pg_temp.labels('{1,1,1,NULL,5,5}', cluster.dbscan(1, 3));
SELECT pg_temp.labels('{7}', cluster.dbscan(1, 1)), pg_temp.labels('{7}', cluster.dbscan()), pg_temp.labels('{7}', cluster.hdbscan());
SELECT pg_temp.labels('{NULL}', cluster.dbscan()), pg_temp.labels('{}', cluster.hdbscan());
SELECT pg_temp.labels('{3,3,3,8,8}', cluster.dbscan(min_points => 2)), pg_temp.labels('{3,3,3,8,8}', cluster.hdbscan(2));
SELECT pg_temp.labels(ARRAY(SELECT 1.7e15 + x FROM unnest('{0,1,2,4,5}'::int[]) x), cluster.dbscan(1, 2));
SELECT pg_temp.labels('{0,1,100}', cluster.dbscan(1e308, 3)), pg_temp.labels('{0,1,1}', cluster.dbscan(5e-324, 2));
SELECT pg_temp.labels('{-1e308,0,1e308}', cluster.dbscan(1, 1));

-- Weight 3 is three rows, ten tenths are one, and weight 0 is labelled but makes nothing dense.
SELECT x, cluster.label(x, cluster.dbscan(1, 3), w) OVER () FROM (VALUES (0, 3), (1, 0), (2, 0), (5, 2), (5.5, 0)) v (x, w);
SELECT k, noise FROM cluster.info((SELECT cluster.fit(x, cluster.dbscan(10, 1), 0.1) FROM generate_series(1, 10) x));

-- The figures are scikit-learn's.
SELECT count(DISTINCT cluster) - 1 AS clusters, count(*) FILTER (WHERE is_core) AS core, count(*) FILTER (WHERE cluster = 0) AS noise
FROM cluster.assign('iris', cluster.dbscan(0.45), exclude => '{species}');
CREATE TEMP TABLE waves AS
SELECT i AS id, sin(i * i) * sin(i) * (1 + i % 3) + 5 * (i % 3) AS x, cos(7 * i * i) * cos(3 * i) * (1 + i % 3) AS y FROM generate_series(1, 600) i;
SELECT * FROM pg_temp.summary(cluster.fit_from('waves', cluster.hdbscan(25, 2, scale => 'none')));
SELECT * FROM pg_temp.summary(cluster.fit_from('waves', cluster.hdbscan(15, 1, metric => 'manhattan')));

-- A stored model gives its own rows their clusters, and places new ones.
CREATE TEMP TABLE models AS
SELECT name, cluster.fit_from('waves', method)::text::cluster.model AS model, method
FROM (VALUES ('dbscan', cluster.dbscan(0.4)), ('hdbscan', cluster.hdbscan(40, 5)), ('no cluster', cluster.dbscan(1e-9))) v (name, method);
SELECT name, bool_and((a.cluster, a.distance, a.is_core) IS NOT DISTINCT FROM (b.cluster, b.distance, b.is_core)) AS same
FROM models, cluster.assign('waves', method) a JOIN cluster.assign('waves', model) b USING (id) GROUP BY name ORDER BY name;
SELECT name, cluster.predict(model, (0.01, 0.01)) > 0 AS inside, cluster.predict(model, (0, 50)) AS far, cluster.distance(model, (0, 50)) FROM models;
SELECT cluster.predict(model, (1, 7)) AS same_y, cluster.predict(model, (1, 70)) AS other_y
FROM (SELECT cluster.fit((x, 7), cluster.dbscan(1, 2)) AS model FROM generate_series(1, 3) x) m;
SELECT k, cluster.predict(model, 19999) > 0 AS found
FROM (SELECT cluster.fit(x, cluster.dbscan(0.5, 1)) AS model FROM generate_series(1, 20000) x) m, cluster.info(model);

-- The eps that is chosen is the knee of the curve, and gives the same clusters when passed back.
SELECT * FROM cluster.k_distances('SELECT unnest(''{0,1,2,2,3,4,5,20}''::int[])', cluster.dbscan(min_points => 2));
SELECT * FROM cluster.k_distances('VALUES (0, 3), (2, 1), (3, 0)', cluster.dbscan(min_points => 5), weight => 'column2');
SELECT chosen, eps = (SELECT distance FROM cluster.k_distances('waves') WHERE is_knee) AS is_knee,
       pg_temp.summary(model) = pg_temp.summary(cluster.fit_from('waves', cluster.dbscan(eps))) AS same
FROM cluster.fit_from('waves', cluster.dbscan()) model, cluster.info(model);
SELECT count(*) FROM cluster.k_distances('SELECT * FROM waves WHERE false', cluster.hdbscan());
SELECT count(*) FROM cluster.k_distances('waves', cluster.kmeans(3));

-- On the globe: 0.02 degrees of the equator are 2224 m, and at a pole the longitude hardly matters.
CREATE TEMP TABLE places (id int, lat float8, lon float8);
INSERT INTO places VALUES (1, 0, 179.99), (2, 0, -179.99), (3, 90, 0), (4, 89.99, 45), (5, 89.99, -135), (6, 90, 120), (7, -90, 0), (8, 0, 0);
SELECT eps, array_agg(cluster ORDER BY id) FROM unnest('{2223,2224}'::float8[]) eps, cluster.assign('places', cluster.dbscan(eps, 2, 'haversine')) GROUP BY eps ORDER BY eps;
SELECT array_agg(cluster ORDER BY id) FROM cluster.assign('SELECT * FROM places WHERE id < 7', cluster.hdbscan(2, 1, 'haversine'));
SELECT round(cluster.distance(cluster.fit_from('places', cluster.dbscan(3000, 2, 'haversine')), (0, 180))) AS metres;

-- Two categories are as far apart as 0 and 1.
SELECT eps, array_agg(cluster ORDER BY id)
FROM unnest('{0.9,1}'::float8[]) eps, cluster.assign($$VALUES (1, 0, 'a'), (2, 0.5, 'a'), (3, 1, 'a'), (4, 0, 'b'), (5, 0.5, 'b')$$, cluster.dbscan(eps, 2), key => 'column1') a (id)
GROUP BY eps ORDER BY eps;

-- Units that would let one column decide.
CREATE TEMP VIEW people AS SELECT i AS id, 20 + i % 7 AS age, 1000 * i AS income FROM generate_series(1, 20) i;
SELECT k FROM cluster.info(cluster.fit_from('people', cluster.dbscan(1500, 2)));
SELECT k FROM cluster.info(cluster.fit_from('people', cluster.dbscan(1500, 2, scale => 'none')));
SELECT k FROM cluster.info(cluster.fit_from('SELECT income, 1 AS constant FROM people', cluster.dbscan(1500, 2)));
SELECT count(*) FROM cluster.assign('SELECT *, id / 3 AS g FROM people', cluster.dbscan(1500, 3), group_by => '{g}');

SELECT cluster.dbscan(), cluster.hdbscan(8);
SELECT cluster.dbscan(0);
SELECT cluster.dbscan(-1);
SELECT cluster.dbscan('NaN');
SELECT cluster.dbscan('Infinity');
SELECT cluster.dbscan(1, 0);
SELECT cluster.dbscan(1, metric => 'euclid');
SELECT cluster.hdbscan(1);
SELECT cluster.hdbscan(5, 0);
SELECT cluster.hdbscan(missing => 'marginalize');
