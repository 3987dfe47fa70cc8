-- Models and methods as values.
\set VERBOSITY terse
CREATE TEMP TABLE models AS SELECT cluster.fit(t, cluster.kmeans(2, scale => 'none')) AS model FROM (VALUES (0), (2), (10)) t("a ""b""");
SELECT model::jsonb -> 'format' AS format, model::jsonb -> 'features' AS features, model::jsonb #> '{fit,objective}' AS objective FROM models;
SELECT model::text::cluster.model::text = model::text AS through_text, model::jsonb::cluster.model::text = model::text AS through_jsonb,
       (cluster.info(model)).options::text = cluster.kmeans(2, scale => 'none')::text AS options
FROM models;
SELECT '{"method": "KMeans", "k": 2}'::cluster.method::text = cluster.kmeans(2)::text AS from_text;

CREATE FUNCTION pg_temp.damaged(path text[], value jsonb) RETURNS cluster.model LANGUAGE sql
    AS 'SELECT jsonb_set(model::jsonb, path, value)::cluster.model FROM models';
SELECT pg_temp.damaged('{format}', '3');
SELECT pg_temp.damaged('{features}', '[]');
SELECT pg_temp.damaged('{state,centers}', '[[1, 2], [3, 4]]');
SELECT pg_temp.damaged('{state,centers,0,0}', '1e200');
SELECT pg_temp.damaged('{clusters,1,cluster}', '1');
SELECT pg_temp.damaged('{clusters,0,component}', '2');
SELECT ''::cluster.model;
SELECT '[]'::cluster.model;
SELECT repeat('[', 100000)::cluster.model;
SELECT cluster.kmeans(2)::text::cluster.model;
SELECT '{"method": "kmeans", "k": 2, "colour": "red"}'::cluster.method;

-- Every object says what it is for.
SELECT pg_describe_object(classid, objid, 0) AS without_comment FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_clustering') AND deptype = 'e'
  AND NOT EXISTS (SELECT FROM pg_description WHERE objoid = objid AND classoid = classid)
  AND NOT EXISTS (SELECT FROM pg_type WHERE oid = objid AND typcategory = 'A') AND classid <> 'pg_class'::regclass;

-- PL/pgSQL keeps a call site for a whole transaction, while the rows that it is given change shape.
CREATE TEMP TABLE line AS SELECT cluster.fit(t, cluster.kmeans(2)) AS model FROM (VALUES (0, 0), (1, 0), (20, 1)) t(a, b);
CREATE TEMP TABLE events (a numeric, b int, segment int);
CREATE FUNCTION pg_temp.segment() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE model cluster.model := (SELECT model FROM line);
    BEGIN NEW.segment := cluster.predict(model, NEW); RETURN NEW; END $$;
CREATE TRIGGER segment BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION pg_temp.segment();
BEGIN;
INSERT INTO events VALUES (20, 1);
ALTER TABLE events ALTER a TYPE float8, ADD note text;
INSERT INTO events VALUES (0.1, 0), (19.5, 1);
COMMIT;
SELECT a, segment FROM events;
SELECT cluster.distance_between(a, b) FROM (VALUES (ARRAY[0, 0], ARRAY[3, 4]), (ARRAY[0, 0, 0], ARRAY[1, 2, 2])) v(a, b);
SELECT cluster.predict(model, (5, NULL)), cluster.distance_between((1, NULL), (1, 2)) FROM line;
SELECT cluster.predict(model, (5, 'six')) FROM line;

-- Columns that are really called f1 and f2 are never swapped in silence.
CREATE TEMP TABLE numbered AS SELECT i % 2 * 100 AS f1, i % 3 AS f2, i AS f3 FROM generate_series(1, 3) i;
CREATE TEMP TABLE swapped AS SELECT cluster.fit_from('numbered', cluster.kmeans(2, scale => 'none'), features => '{f2,f1}') AS model;
SELECT f1, cluster.predict(model, s) FROM swapped, (SELECT f1, f2, f3 FROM numbered) s;
SELECT cluster.predict(model, s) FROM swapped, (SELECT f1, f2 FROM numbered) s;
