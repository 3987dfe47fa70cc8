CREATE SCHEMA nightly;
SET search_path = nightly;
-- Three tight groups along x: 30 rows at 0, 20 at 100, 10 at 200.
CREATE TABLE people (id integer PRIMARY KEY, x float8, y float8);
INSERT INTO people SELECT i, CASE WHEN i <= 30 THEN 0 WHEN i <= 50 THEN 100 ELSE 200 END + i % 5, i % 3 FROM generate_series(1, 60) i;
\set run 'SELECT run, rows, rows_skipped, rows_moved, rows_added, rows_removed, refitted FROM cluster.refresh'
\set three 'cluster.kmeans(3, scale => ''none'')'

-- The first run makes the tables.
:run('seg', 'people', :three);
SELECT attrelid::regclass, string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
FROM pg_attribute WHERE attrelid = ANY ('{seg,seg_clusters,seg_named}'::regclass[]) AND attnum > 0 GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM seg JOIN cluster.assign('people', :three) USING (id, cluster);
SELECT * FROM cluster.moves('seg');
SELECT quality > 0.95 AS separated, duration > '0' AS timed, started_at = ALL (SELECT since FROM seg) AS stamped FROM seg_runs;
UPDATE seg_clusters SET name = (ARRAY['low', 'middle', 'high'])[cluster];

-- With the same rows, in any order, nothing is fitted or written. The names go into the model.
CREATE TABLE places AS SELECT id, ctid AS place FROM seg;
:run('seg', 'SELECT * FROM people ORDER BY id DESC', :three);
SELECT count(*) AS rewritten FROM seg JOIN places USING (id) WHERE seg.ctid <> place;
SELECT c.cluster, c.name FROM seg_runs, cluster.clusters(model) c WHERE run = 2;
SELECT count(*) FROM cluster.moves('seg');

-- The smallest segment becomes the largest. Two rows go, three come, and one loses a value.
UPDATE people SET x = x + 200 WHERE id <= 20;
DELETE FROM people WHERE id IN (31, 32);
INSERT INTO people VALUES (61, 1, 0), (62, 101, 0), (63, NULL, 0);
UPDATE people SET y = NULL WHERE id = 33;
:run('seg', 'people', :three, max_moved => 0.5);
SELECT * FROM seg_clusters ORDER BY cluster;
SELECT * FROM cluster.moves('seg');
SELECT count(*) AS rewritten FROM seg JOIN places USING (id) WHERE seg.ctid <> place;
SELECT id, cluster, name, previous_cluster, run FROM seg_named JOIN seg_runs ON since = started_at WHERE id IN (1, 21, 33, 61, 63) ORDER BY id;

-- Scoring leaves the model alone, and needs no method. The next refit is not skipped.
UPDATE people SET x = 140 WHERE id = 21;
:run('seg', 'SELECT *, ''ignored'' AS note FROM people', refit => false);
SELECT count(DISTINCT model::text) FROM seg_runs WHERE run >= 3;
SELECT * FROM seg_clusters ORDER BY cluster;
:run('seg', 'people', :three, keep_runs => 2);
SELECT run FROM seg_runs ORDER BY run;

-- A target that somebody has changed is put right.
DELETE FROM seg WHERE id = 1;
UPDATE seg SET cluster = 99 WHERE id = 2;
DELETE FROM seg_clusters WHERE cluster = 1;
DROP VIEW seg_named;
:run('seg', 'people', :three);
SELECT name, count(*) FROM seg_named GROUP BY 1 ORDER BY 1;

-- Other features: the keys tell which segment is which. Then one segment vanishes, and later one is born.
:run('seg', 'SELECT id, -x AS z FROM people WHERE y IS NOT NULL OR x IS NULL', :three, features => '{z}');
:run('seg', 'SELECT id, x FROM people WHERE x NOT BETWEEN 50 AND 150', cluster.kmeans(2), features => '{x}');
:run('seg', 'SELECT id::bigint, x FROM people', cluster.kmeans(3));
SELECT * FROM seg_clusters ORDER BY cluster;

-- The guards change nothing.
:run('seg', 'SELECT id, x FROM people WHERE id < 10', :three);
:run('seg', 'SELECT id, x, NULL::float8 AS y FROM people', :three, features => '{x,y}');
:run('seg', 'SELECT id, x, NULL::float8 AS y FROM people', cluster.kmeans(3, missing => 'mean'), features => '{x,y}');
:run('seg', 'SELECT id, x, 0 AS w FROM people', :three, weight => 'w');
:run('seg', 'SELECT id, x FROM people WHERE id > 3', :three, max_loss => 0);
:run('seg', 'SELECT id, x FROM people UNION ALL SELECT 7, 1', :three);
:run('seg', 'SELECT id, x FROM people UNION ALL SELECT NULL, 1', :three);
:run('seg', 'SELECT id AS other, x FROM people', :three);
:run('seg', 'SELECT id::text, x FROM people', :three);
:run('seg', 'people', :three, group_by => '{y}');
:run('empty', 'SELECT * FROM people WHERE false', :three);
SELECT max(run), (SELECT count(*) FROM seg), to_regclass('empty') FROM seg_runs;

-- On purpose, a source may be empty. The segments wait for their rows.
:run('seg', 'SELECT id, x FROM people WHERE false', :three, max_loss => 1);
SELECT * FROM seg_clusters ORDER BY cluster;
:run('seg', 'SELECT id, x FROM people', :three, max_loss => 0.5);
SELECT * FROM seg_clusters ORDER BY cluster;

-- A first run can take its numbers from a model. Weights count in the sizes.
:run('heir', 'SELECT id, x, 2 AS w FROM people WHERE x IS NOT NULL', cluster.kmeans(3, previous => (SELECT model FROM seg_runs ORDER BY run DESC LIMIT 1)), weight => 'w');
SELECT * FROM heir_clusters ORDER BY cluster;

-- The quality is right for many rows with few distinct values, too.
CREATE TABLE scores AS SELECT id, id % 3 AS r, id % 5 AS f FROM generate_series(1, 200000) id;
SELECT abs(quality - (SELECT (cluster.quality(s, cluster.predict(model, s), model)).silhouette FROM scores s)) < 0.01 AS near
FROM cluster.refresh('scored', 'scores', cluster.kmeans(4));

-- Tables that are not a refresh's own, or no longer whole.
CREATE TABLE copied (LIKE seg INCLUDING ALL);
CREATE TABLE taken_runs (note text);
CREATE VIEW shown_named AS SELECT 1;
:run('people', 'people', :three);
:run('seg_runs', 'people', :three);
:run('seg_named', 'people', :three);
:run('copied', 'people', :three);
:run('taken', 'people', :three);
:run('shown', 'people', :three);
SELECT * FROM cluster.moves('people');
SELECT * FROM cluster.moves('nowhere');
CREATE FUNCTION hold_back() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER hold_back BEFORE DELETE ON heir FOR EACH ROW EXECUTE FUNCTION hold_back();
:run('heir', 'SELECT id, x FROM people WHERE id > 2 AND x IS NOT NULL', :three, weight => '');
UPDATE heir_runs SET model = NULL;
:run('heir', 'people', :three, weight => '');
TRUNCATE heir_runs;
:run('heir', 'people', :three);
ALTER TABLE heir RENAME CONSTRAINT pg_clustering_rows_v1 TO pg_clustering_rows_v2;
:run('heir', 'people', :three);

:run(NULL, 'people', :three);
:run('a b', 'people', :three);
:run('', 'people', :three);
:run(repeat('n', 55), 'people', :three);
:run('nowhere.t', 'people', :three);
:run('t', NULL, :three);
:run('t', 'people');
:run('t', 'people', (SELECT model FROM seg_runs LIMIT 1));
:run('t', 'people', refit => false);
:run('t', 'people', :three, keep_runs => 0);
:run('t', 'people', :three, max_loss => 'NaN');
:run('t', 'people', :three, key => '{id,id}');
:run('t', 'people', :three, key => '{id');
:run('t', 'SELECT id AS since, x FROM people', :three, key => 'since');
:run('t', 'SELECT x, y FROM people', :three);
:run('t', 'DELETE FROM people RETURNING *', :three);
BEGIN READ ONLY;
:run('t', 'people', :three);
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA nightly CASCADE;
