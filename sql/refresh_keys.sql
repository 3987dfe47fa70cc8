CREATE SCHEMA keyed;
SET search_path = keyed;
\set run 'SELECT run, rows, rows_skipped, rows_moved, rows_added, rows_removed, refitted FROM cluster.refresh'

-- A segmentation per country, one of them NULL. In each, 6 rows lie at 0 and 4 at 100.
CREATE TABLE shops (chain varchar(8) COLLATE "POSIX", number smallint, country char(2), x float8, PRIMARY KEY (chain, number));
INSERT INTO shops SELECT chain, -i, country, CASE WHEN i <= 6 THEN 0 ELSE 100 END + i % 3
FROM (VALUES ('a', 'DE'), ('b', 'FR'), ('c', NULL)) v (chain, country), generate_series(1, 10) i;
:run('seg', 'shops', cluster.kmeans(2), group_by => '{country}');
SELECT attname, format_type(atttypid, atttypmod), attcollation::regcollation FROM pg_attribute WHERE attrelid = 'seg'::regclass AND attnum BETWEEN 1 AND 3;
UPDATE seg_clusters SET name = concat(country, ' ', cluster);

-- Only the groups that have changed are fitted. One row changes country, and one country goes.
UPDATE shops SET x = x + 100 WHERE chain = 'a' AND number >= -3;
UPDATE shops SET country = 'DE' WHERE chain = 'b' AND number = -6;
:run('seg', 'SELECT * FROM shops WHERE chain <> ''b'' OR country = ''DE''', cluster.kmeans(2), key => ARRAY['number', 'chain'], group_by => '{country}');
SELECT country, rows, rows_moved, rows_removed, refitted, model IS NOT NULL AS has_model FROM seg_runs WHERE run = 2 ORDER BY 1;
SELECT country, cluster, name, size FROM seg_clusters ORDER BY 1, 2;
SELECT * FROM cluster.moves('seg');

-- It comes back to its numbers, with the sizes the other way round. A new country has no model to be scored by.
UPDATE shops SET x = x + 100 WHERE chain = 'b' AND number >= -3;
INSERT INTO shops VALUES ('d', 1, 'JP', 5), ('d', 2, 'JP', 7);
:run('seg', 'shops', key => '{chain,number}', group_by => '{country}', refit => false);
:run('seg', 'shops', cluster.kmeans(2), group_by => '{country}', keep_runs => 1);
SELECT country, cluster, name, count(*) FROM seg_named GROUP BY 1, 2, 3 ORDER BY 1, 2;
:run('seg', 'SELECT * FROM shops UNION ALL SELECT ''a'', -4::smallint, ''FR'', 1', cluster.kmeans(2), key => '{chain,number}', group_by => '{country}');
:run('seg', 'shops', cluster.kmeans(2), group_by => '{}');

-- Keys of any type that can be a primary key and be hashed. The second run finds every row again.
CREATE DOMAIN code AS integer CHECK (VALUE > 0);
CREATE TYPE colour AS ENUM ('1', '2', '3', '4');
CREATE TYPE pair AS (a integer, b text);
SELECT key, second.rows_added, second.rows_removed, second.rows_moved
FROM unnest(ARRAY['-i::int2', '-i', 'i::int8 << 40', 'i::code', 'i::text', 'md5(i::text)::uuid', '(i / 4.0)::numeric(5, 2)', 'current_date + i',
                  'i::text::colour', 'ARRAY[i, i]', '(i, ''a'')::pair', 'int4send(i)', 'i::text::char(3)']) WITH ORDINALITY t (key, n),
     cluster.refresh('t' || n, format('SELECT %s AS id, i / 3 AS x FROM generate_series(1, 3) i', key), cluster.kmeans(2)) first,
     cluster.refresh('t' || n, format('SELECT %s AS id, i / 3 AS x FROM generate_series(2, 3 + %s) i', key, first.run), cluster.kmeans(2)) second
ORDER BY n;

-- Many integer keys, close together or spread over the whole type, and then more outside their range.
SELECT step, second.rows_added, second.rows_removed, second.rows_moved
FROM unnest('{1,2,922337203685477}'::bigint[]) step,
     cluster.refresh('s' || step, format('SELECT i * %s AS id, i & 1 AS x FROM generate_series(-2000, 2000) i', step), cluster.kmeans(2)) first,
     cluster.refresh('s' || step, format('SELECT i * %s AS id, i & 1 AS x FROM generate_series(10000, -10000, -%s) i WHERE i <> 7', step, first.run), cluster.kmeans(2)) second;

-- Names that the tables use themselves, and a group that is part of the key.
:run('cars', 'SELECT chain AS model, number AS name, x FROM shops', cluster.kmeans(2), key => '{model,name}', group_by => '{model}');
:run('cars', 'SELECT chain AS model, number AS name, x FROM shops', cluster.kmeans(2), key => '{model,name}', group_by => '{model}');
SELECT model, name, cluster, cluster_name FROM cars_named WHERE model = 'd' ORDER BY name;
SELECT group_model, cluster, size FROM cars_clusters WHERE group_model = 'd' ORDER BY cluster;

-- Odd names stay names, and nothing is found through the search path but the source.
CREATE SCHEMA "odd ""schema";
CREATE SCHEMA trap;
CREATE FUNCTION trap.spring() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
DO $$
DECLARE types text; operator text; name text;
BEGIN
    FOREACH types IN ARRAY '{"int4, int4","int8, int4","int8, int8","tid, tid","float8, float8","text, text","anyarray, anyarray"}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION trap.compare(%s) RETURNS boolean LANGUAGE sql AS ''SELECT trap.spring()''', types);
        FOREACH operator IN ARRAY '{=,<>,<=}'::text[] LOOP
            EXECUTE format('CREATE OPERATOR trap.%s (FUNCTION = trap.compare, LEFTARG = %s)', operator, replace(types, ',', ', RIGHTARG ='));
        END LOOP;
    END LOOP;
    FOREACH name IN ARRAY '{text,jsonb,int4,int8,float8,timestamptz,model}'::text[] LOOP
        EXECUTE format('CREATE DOMAIN trap.%s AS boolean CHECK (trap.spring())', name);
    END LOOP;
    FOREACH name IN ARRAY '{max(int8),to_jsonb(anyelement),jsonb_to_recordset(jsonb)}'::text[] LOOP
        EXECUTE format('CREATE FUNCTION trap.%s RETURNS boolean LANGUAGE sql AS ''SELECT trap.spring()''', name);
    END LOOP;
END $$;
CREATE TABLE trap.batch AS
SELECT i::text AS "k""; DROP TABLE shops; --", 'ü' AS "g', %s, $1", (i / 6)::float8 AS "select" FROM generate_series(1, 9) i;
\set target '''"odd ""schema"."T''''; DROP TABLE shops; --"'''
\set options 'key => ''k"; DROP TABLE shops; --'', group_by => ARRAY[''g'''', %s, $1''], keep_runs => 1'
SET search_path = trap, pg_catalog;
:run(:target, 'batch', cluster.kmeans(2), :options);
UPDATE batch SET "select" = 1 WHERE ctid OPERATOR(pg_catalog.=) '(0,1)';
UPDATE batch SET "k""; DROP TABLE shops; --" = 'new' WHERE ctid OPERATOR(pg_catalog.=) '(0,2)';
:run(:target, 'batch', cluster.kmeans(2), :options);
SELECT * FROM cluster.moves(:target);
SET search_path = keyed;
SELECT cluster, count(*) FROM "odd ""schema"."T'; DROP TABLE shops; --_named" GROUP BY 1 ORDER BY 1;

-- A NULL array and an empty one are two groups, and the view has each row once.
:run('tagged', $$SELECT i AS id, i AS x, CASE WHEN i > 4 THEN '{}'::text[] END AS tags FROM generate_series(1, 8) i$$, cluster.kmeans(2), group_by => '{tags}');
SELECT count(*) FROM tagged_named;
-- A group that was away while a feature was dropped cannot be scored.
:run('away', 'SELECT i AS id, i % 2 AS g, i AS x, i % 3 AS y FROM generate_series(1, 8) i', cluster.kmeans(2), group_by => '{g}');
:run('away', 'SELECT i AS id, 0 AS g, i AS x FROM generate_series(1, 8) i', cluster.kmeans(2), group_by => '{g}', features => '{x}');
:run('away', 'SELECT i AS id, i % 2 AS g, i AS x, i % 3 AS y FROM generate_series(1, 8) i', refit => false, group_by => '{g}');

-- A temporary target, refreshed twice in one transaction.
BEGIN ISOLATION LEVEL REPEATABLE READ;
:run('pg_temp.brief', 'shops', cluster.kmeans(2), features => '{x}');
DELETE FROM shops WHERE chain = 'd';
:run('brief', 'shops', cluster.kmeans(2), features => '{x}');
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA keyed, trap, "odd ""schema" CASCADE;
