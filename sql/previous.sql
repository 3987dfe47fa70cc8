-- Groups of 25 points on a grid around (x, y), repeated `copies` times.
CREATE FUNCTION pg_temp.blob(x float8, y float8, copies int) RETURNS TABLE (x float8, y float8) LANGUAGE sql
    AS 'SELECT $1 + i / 4.0, $2 + j / 4.0 FROM generate_series(-2, 2) i, generate_series(-2, 2) j, generate_series(1, $3)';
CREATE TEMP TABLE nights AS
SELECT night, b.*
FROM (VALUES (1, 0, 0, 3), (1, 10, 0, 2), (1, 0, 10, 1),
             (2, 0, 0, 1), (2, 11, 0, 2), (2, 0, 10, 3),                 -- the sizes trade places
             (3, 0, 0, 1), (3, 10, 0, 2), (3, 0, 300, 3),                -- one vanishes, one appears beyond it
             (4, 0, 0, 1), (4, 10, 0, 2),
             (5, 0, 0, 1), (5, 10, 0, 2), (5, 0, 10, 3)) v (night, cx, cy, copies),
     pg_temp.blob(cx, cy, copies) b;
CREATE TEMP TABLE models (night int, model cluster.model);
CREATE FUNCTION pg_temp.model(int) RETURNS cluster.model LANGUAGE sql AS 'SELECT model FROM models WHERE night = $1';
CREATE FUNCTION pg_temp.fit(night int, k int) RETURNS TABLE (cluster int, name text, size float8, center float8[])
LANGUAGE sql AS $$
    INSERT INTO models SELECT $1, cluster.fit_from('SELECT x, y FROM nights WHERE night = ' || $1,
                                                   cluster.kmeans($2, previous => pg_temp.model($1 - 1)));
    SELECT cluster, name, size, ARRAY[round(center[1]) + 0, round(center[2]) + 0] FROM cluster.clusters(pg_temp.model($1))
$$;

-- Numbers and names follow the clusters. A retired number does not come back.
SELECT * FROM pg_temp.fit(1, 3);
UPDATE models SET model = cluster.rename(cluster.rename(model, 1, 'lapsed'), 3, 'loyal');
SELECT * FROM pg_temp.fit(2, 3);
SELECT * FROM pg_temp.fit(3, 3);
SELECT * FROM pg_temp.fit(4, 2);
SELECT * FROM pg_temp.fit(5, 3);

-- x has a standard deviation of sqrt(121 * 2 / 9 + 1 / 8) on the second night, so a step of 1 is 0.192.
SELECT cluster, name, status, old_size, new_size, round(drift::numeric, 3) AS drift, CASE WHEN drift > 1e-9 THEN feature END
FROM cluster.compare(pg_temp.model(1), pg_temp.model(2));
SELECT cluster, name, status, old_size, new_size, drift IS NULL AS no_drift FROM cluster.compare(pg_temp.model(2), pg_temp.model(3));

-- A model does not hold its predecessor, and a method does, also as text.
SELECT night, model::jsonb->'method' ? 'previous' AS embeds, model::jsonb->'highest_number' AS highest FROM models ORDER BY 1;
SELECT cluster.kmeans(3, previous => pg_temp.model(1))::text::cluster.method::jsonb->'previous' = pg_temp.model(1)::jsonb;

-- Every verb, with the model coming from a join.
SELECT DISTINCT round(x / 10) AS x, round(y / 10) AS y, label
FROM (SELECT x + 1 AS x, y + 1 AS y, cluster.label((x, y), cluster.kmeans(3, previous => model)) OVER ()
      FROM nights n, models m WHERE n.night = 2 AND m.night = 1) s ORDER BY 3;
SELECT night, array_agg(c.cluster ORDER BY c.size) AS by_size
FROM (SELECT n.night, cluster.fit((x, y), cluster.kmeans(3, previous => model)) AS model
      FROM nights n JOIN models m ON m.night = n.night - 1 WHERE n.night IN (2, 5) GROUP BY 1) s, cluster.clusters(model) c
GROUP BY 1 ORDER BY 1;
SELECT cluster, count(*) FROM cluster.assign('SELECT row_number() OVER () AS id, x, y FROM nights WHERE night = 2',
    cluster.kmeans(3, previous => pg_temp.model(1))) GROUP BY 1 ORDER BY 1;

-- Other units, another order of columns, a feature more, a feature less, a category.
SELECT features, array_agg(c.cluster ORDER BY c.size) AS by_size
FROM unnest(ARRAY['100 * x + 5000 AS x, y / 100 AS y', 'y, x', 'x, y, x + y AS z', 'x, y AS renamed', 'x, y, (x > 5)::text AS far']) features,
     cluster.clusters(cluster.fit_from('SELECT ' || features || ' FROM nights WHERE night = 2',
                                       cluster.kmeans(3, previous => pg_temp.model(1)))) c
WHERE features NOT LIKE '%renamed' OR c.size = 50 GROUP BY 1 ORDER BY 1;

-- Two ways to halve a square are equally good, so the old one stays. A clearly better one is taken.
CREATE FUNCTION pg_temp.halves(width float8, previous cluster.model, start float8[] DEFAULT NULL) RETURNS cluster.model LANGUAGE sql
    AS 'SELECT cluster.fit(p, cluster.kmeans(2, scale => ''none'', algorithm => ''lloyd'', previous => $2, start => $3))
        FROM (VALUES (0, 0), (0, 1), ($1, 0), ($1, 1)) p (x, y)';
SELECT width, cluster, center FROM unnest('{1,1.002,2}'::float8[]) width,
    cluster.clusters(pg_temp.halves(width, pg_temp.halves(1, NULL, '{{0.5,1},{0.5,0}}'))) WHERE width < 2 OR center[1] = 0 AND center[2] = 0.5
ORDER BY 1, 2;

SELECT name FROM cluster.clusters(cluster.rename(pg_temp.model(1), 1, NULL)) ORDER BY cluster;
SELECT cluster.rename(NULL, 1, 'a') IS NULL;
SELECT cluster.rename(pg_temp.model(3), 5, 'unused');
SELECT cluster.rename(pg_temp.model(1), 0, 'noise');
SELECT cluster.rename(pg_temp.model(1), NULL, 'a');
SELECT cluster.fit_from('SELECT x AS a, y AS b FROM nights', cluster.kmeans(3, previous => pg_temp.model(1)));
SELECT jsonb_set(model::jsonb, '{highest_number}', '2')::cluster.model FROM models WHERE night = 1;
SELECT jsonb_set(model::jsonb, '{method,previous}', model::jsonb)::cluster.model FROM models WHERE night = 1;
SELECT cluster.predict(jsonb_set(model::jsonb, '{state}', 'null')::cluster.model, (1, 2)) FROM models WHERE night = 1;
SELECT cluster.fit_from('SELECT x, y FROM nights WHERE night = 3', cluster.kmeans(3, previous => jsonb_set(model::jsonb, '{highest_number}', '100000000')::cluster.model)) FROM models WHERE night = 2;
