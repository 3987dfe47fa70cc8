\set VERBOSITY terse
CREATE TABLE shoppers AS
SELECT i AS id, 'r' || i % 3 AS region, sin(i) * 10 + i % 4 * 7 AS a, cos(i * 1.7) * 100 + i % 5 * 90 AS b, 1 + i % 3 AS visits
FROM generate_series(1, 3000) i;
ANALYZE shoppers;
CREATE TABLE models AS SELECT cluster.fit_from('shoppers', cluster.kmeans(5), features => '{a,b}') AS model;

-- All verbs agree, with a method or a model, and with rows, arrays or aliases.
SELECT cluster.fit(s, cluster.kmeans(5))::text = (SELECT model::text FROM models) AS same_model FROM (SELECT a, b FROM shoppers) s;
SELECT cluster.fit((a, b), cluster.kmeans(5))::text = cluster.fit(ARRAY[a, b], cluster.kmeans(5))::text AS row_is_array FROM shoppers;
SELECT count(*), bool_and(x.cluster = ALL (ARRAY[y.cluster, label, (assignment).cluster, by_model, by_name, by_position])) AS clusters,
       bool_and(x.distance = ALL (ARRAY[y.distance, (assignment).distance, s.distance])) AS distances,
       count(x.memberships) + count(x.is_core) AS inapplicable
FROM cluster.assign('shoppers', cluster.kmeans(5), exclude => '{region,visits}') x
JOIN cluster.assign('shoppers', (SELECT model FROM models)) y USING (id)
JOIN (SELECT id, cluster.label((a, b), cluster.kmeans(5)) OVER (ORDER BY b) AS label,
             cluster.assignment(ARRAY[a, b], cluster.kmeans(5)) OVER () AS assignment, cluster.label(s, model) OVER () AS by_model,
             cluster.predict(model, s) AS by_name, cluster.predict(model, (a, b)) AS by_position, cluster.distance(model, s)
      FROM shoppers s, models) s USING (id);

-- So do groups, with weights and a k that differs by group.
CREATE TABLE regional AS SELECT region, cluster.fit((a, b), cluster.kmeans(4), visits) AS model FROM shoppers GROUP BY region;
SELECT count(*), bool_and(cluster = label AND cluster = predicted) AS agree
FROM cluster.assign('shoppers', cluster.kmeans(4), group_by => '{region}', weight => 'visits')
JOIN (SELECT id, cluster.label((a, b), cluster.kmeans(4), visits) OVER (PARTITION BY region), cluster.predict(model, (a, b)) AS predicted
      FROM shoppers JOIN regional USING (region)) s USING (id);
SELECT visits, (cluster.info(cluster.fit(a, cluster.kmeans(visits)))).k FROM shoppers GROUP BY ROLLUP (id % 1), visits ORDER BY 1;
SELECT i, (cluster.info(cluster.fit(i, cluster.kmeans(1)) OVER (ORDER BY i))).rows FROM generate_series(1, 3) i;

-- One answer, whatever the order, threads or plan.
SET cluster.threads = 1;
SELECT cluster.fit_from('SELECT a, b FROM shoppers ORDER BY md5(id::text);', cluster.kmeans(5))::text = model::text AS shuffled FROM models;
RESET cluster.threads;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT cluster.fit((a, b), cluster.kmeans(4), visits) FROM shoppers;
SELECT cluster.fit(s, cluster.kmeans(5))::text = (SELECT model::text FROM models) AS parallel FROM (SELECT a, b FROM shoppers) s;
SELECT cluster.fit_from('SELECT a, b FROM shoppers', cluster.kmeans(5))::text = model::text AS parallel_source FROM models;
SET enable_hashagg = off;
SELECT bool_and(s.model::text = regional.model::text) AS sorted_as_hashed
FROM (SELECT region, cluster.fit((a, b), cluster.kmeans(4), visits) AS model FROM shoppers GROUP BY region) s JOIN regional USING (region);
RESET ALL;

-- Groups that do not all fit at once take turns.
SET cluster.max_memory = '3MB';
SET enable_sort = off;
SELECT count(model) FROM (SELECT cluster.fit(i, cluster.kmeans(1)) AS model FROM generate_series(0, 399999) i GROUP BY i / 4000) g;
RESET ALL;

-- Weight 3 is three rows, and weight 0 is labelled without a say: the centres are (1 * 3 + 5) / 4 and 20.
SELECT c.cluster, size, center FROM cluster.clusters((
    SELECT cluster.fit(x, cluster.kmeans(2), w) FROM (VALUES (1, 3), (5, 1), (20, 1), (1000, 0)) v(x, w))) c;
SELECT x, cluster.label(x, cluster.kmeans(2), w) OVER () FROM (VALUES (1, 3), (5, 1), (20, 1), (1000, 0)) v(x, w);

-- Keys.
CREATE TABLE coded (code char(4) PRIMARY KEY, token uuid, x int);
INSERT INTO coded VALUES ('a', md5('a')::uuid, 1), ('b', md5('b')::uuid, 2), ('c', NULL, 9);
SELECT id || '.' AS id, cluster FROM cluster.assign('coded', cluster.kmeans(2), exclude => '{token}', key_type => NULL::text);
SELECT id, cluster FROM cluster.assign(key_type => NULL::uuid, key => 'token', features => '{x}', source => 'coded', method => cluster.kmeans(2));
SELECT id, cluster FROM cluster.assign('SELECT x, code AS c FROM coded WHERE x > 1', cluster.kmeans(1), key_type => NULL::text);
\set VERBOSITY default
SELECT * FROM cluster.assign('coded', cluster.kmeans(2), features => '{x}');
SELECT * FROM cluster.assign('SELECT x FROM coded', cluster.kmeans(2));
\set VERBOSITY terse

-- Odd names, a dropped column, a view and a partitioned table.
CREATE TABLE "Kunden 2024" (nr int PRIMARY KEY, gone text, "Umsatz €" numeric) PARTITION BY HASH (nr);
CREATE TABLE kunden_0 PARTITION OF "Kunden 2024" FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE kunden_1 PARTITION OF "Kunden 2024" FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE "Kunden 2024" DROP gone;
INSERT INTO "Kunden 2024" VALUES (1, 10), (2, 12), (3, 500);
CREATE VIEW kunden AS SELECT nr AS id, "Umsatz €" FROM "Kunden 2024";
SELECT id, cluster FROM cluster.assign('"Kunden 2024"', cluster.kmeans(2)) ORDER BY id;
SELECT cluster, feature, value FROM cluster.centers(cluster.fit_from('public.kunden', cluster.kmeans(2)));
SELECT nr, cluster.predict(cluster.fit_from('kunden', cluster.kmeans(2)), k) FROM "Kunden 2024" k ORDER BY nr;

-- Mistakes.
SELECT cluster.fit_from('nowhere', cluster.kmeans(2));
SELECT cluster.fit_from('', cluster.kmeans(2));
SELECT cluster.fit_from('SELECT 1; SELECT 2', cluster.kmeans(2));
SELECT cluster.fit_from('DELETE FROM coded RETURNING x', cluster.kmeans(2));
SELECT cluster.fit_from(NULL, cluster.kmeans(2));
SELECT cluster.fit_from('coded', NULL);
SELECT cluster.fit_from('shoppers', cluster.kmeans(2), features => '{a,c}');
SELECT cluster.fit_from('shoppers', cluster.kmeans(2), features => '{a,a}');
SELECT cluster.fit_from('shoppers', cluster.kmeans(2), features => '{}');
SELECT cluster.fit_from('shoppers', cluster.kmeans(2), exclude => '{c}');
SELECT cluster.fit_from('shoppers', cluster.kmeans(2), weight => 'region');
SELECT cluster.fit_from('shoppers', cluster.kmeans(2, transform => '{"c": "log"}'));
SELECT cluster.fit_from('shoppers', model) FROM models;
SELECT * FROM cluster.assign('shoppers', cluster.kmeans(2), '{a,b}');
SELECT * FROM models, cluster.assign('shoppers', model, group_by => '{region}');
SELECT cluster.fit((a, b), cluster.kmeans(2, transform => '{"a": "log"}')) FROM shoppers;
SELECT cluster.predict(model, (1, 2, 3)) FROM models;
SELECT cluster.predict(model, ARRAY[1]) FROM models;
SELECT cluster.predict(model, s) FROM models, (SELECT 1 AS a) s;
SELECT cluster.predict(model, s) FROM models, (SELECT 1 AS a, text 'two' AS b) s;

-- An identifier does not become a feature by accident.
SELECT (cluster.info(cluster.fit(s, cluster.kmeans(2)))).features FROM shoppers s;
SELECT k FROM cluster.info(cluster.fit_from('SELECT id AS order_id FROM shoppers', cluster.kmeans(2), features => '{order_id}'));
SELECT k FROM cluster.info(cluster.fit_from('SELECT visits AS store_id, a AS paid FROM shoppers', cluster.kmeans(2)));

DROP TABLE shoppers, models, regional, coded, "Kunden 2024" CASCADE;
