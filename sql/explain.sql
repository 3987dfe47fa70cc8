\i sql/fixtures/classic_data.sql
\set VERBOSITY terse
CREATE FUNCTION pg_temp.r(float8, integer DEFAULT 6) RETURNS numeric LANGUAGE sql RETURN round($1::numeric, $2);

-- Iris by species, as R gives it: MASS::lda up to signs, and the rest from the definitions.
SELECT function, feature, pg_temp.r(coefficient, 3) coefficient, pg_temp.r(standardized, 3) standardized, pg_temp.r(correlation, 3) correlation,
       pg_temp.r(constant, 3) constant, pg_temp.r(eigenvalue) eigenvalue, pg_temp.r(wilks_lambda) wilks, step
FROM cluster.discriminants('iris', 'species');
SELECT step, action, feature, pg_temp.r(f, 3) f, pg_temp.r(wilks_lambda) wilks FROM cluster.stepwise('iris', 'species');
SELECT class, array_agg(pg_temp.r(coefficient, 3) ORDER BY feature) coefficients, pg_temp.r(constant, 3) constant FROM cluster.classification_functions('iris', 'species') GROUP BY 1, 3 ORDER BY 1;
-- A sum of other features adds nothing, and nor does a constant.
SELECT DISTINCT pg_temp.r(eigenvalue) FROM cluster.discriminants('SELECT *, sepal_length + petal_width s, 1 c FROM iris', 'species') ORDER BY 1;
DO $$ BEGIN PERFORM setseed(0.25); END $$;
SELECT feature, f, wilks_lambda FROM cluster.stepwise($$SELECT sepal_width, species = 'setosa' flag, species = 'setosa' l FROM iris$$, 'l');
-- A rough sum of two features enters first, and leaves once both are in. Wilks' lambda of the features left, and F from
-- the lambdas with and without the sum, are as cluster.quality has them.
CREATE TEMP TABLE summed AS
SELECT l, a, b, a + b + sin(i * 7.1) AS rough FROM generate_series(1, 200) i,
LATERAL (SELECT (i % 2)::text AS l, i % 2 + 3 * sin(i) + sin(i * 2.3) AS a, i % 2 - 3 * sin(i) AS b) f;
SELECT step, action, feature FROM cluster.stepwise('summed', 'l');
SELECT pg_temp.r(wilks_lambda - two) AS lambda, pg_temp.r(f - (200 - 2 - 2) * (two / three - 1)) AS f
FROM cluster.stepwise('summed', 'l'),
     (SELECT (cluster.quality((a, b), l)).wilks_lambda AS two, (cluster.quality((a, b, rough), l)).wilks_lambda AS three FROM summed) q
WHERE action = 'remove';
SELECT feature, step FROM cluster.discriminants('summed', 'l');

-- Columns of every kind, with names and values that need quoting.
CREATE TYPE pg_temp.mood AS ENUM ('sad', 'it''s ok');
CREATE TEMP TABLE odd AS
SELECT i id, g, 1 + i % 3 w, g * 10 + random() "Umsatz ""€""", date '2020-01-01' + 400 * g + i % 50 "select",
       timestamptz '2021-03-01 00:00+00' + make_interval(hours => 30 * g, secs => 9999 * random()) AS at, timestamp '2021-03-01' + make_interval(secs => g + random() / 2) ts,
       make_interval(years => g, days => i % 9) wait, (g * 100 + i % 7)::money AS price, g = 1 AS flag, ARRAY[random(), g * 5 + random()] list, point(0, g * 9 + random()) place,
       (ARRAY['<b>&', 'O''Neil\', 'x"y'])[g + 1] "a<b", (enum_range(NULL::pg_temp.mood))[1 + (g = 0)::integer] mood, (g + random() / 2)::real / 10 small,
       CASE WHEN i % 10 > 0 THEN exp(3 * g + random()) END gaps
FROM generate_series(1, 300) i, LATERAL (SELECT (i > 140)::integer + (i > 230)::integer g) s;

-- Every rule runs as it is, and selects what its precision and recall say.
CREATE FUNCTION pg_temp.check_rules(source text, model cluster.model) RETURNS TABLE (cluster integer, rule text, f1 numeric, agrees boolean) LANGUAGE plpgsql AS $$
DECLARE r record; selected float8; hits float8;
BEGIN
  FOR r IN SELECT * FROM cluster.rules(source, model) LOOP
    EXECUTE format('SELECT count(c), count(*) FILTER (WHERE c = $2) FROM (SELECT cluster.predict($1, t) c FROM %s t WHERE %s) s', source, r.rule) INTO selected, hits USING model, r.cluster;
    RETURN QUERY SELECT r.cluster, r.rule, pg_temp.r(2 * hits / (selected + r.rows), 1), abs(hits / selected - r."precision") + abs(hits / r.rows - r.recall) < 1e-9;
  END LOOP;
END $$;
SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo';
SELECT c.* FROM unnest(ARRAY['Umsatz "€"', 'select', 'at', 'ts', 'wait', 'price', 'flag', 'list', 'place', 'a<b', 'mood', 'small']) feature,
     pg_temp.check_rules('odd', cluster.fit_from('odd', cluster.agglomerative(2 + (feature NOT IN ('flag', 'mood'))::integer, linkage => 'single', scale => 'none'), features => ARRAY[feature])) c;
RESET DateStyle; RESET TimeZone;
SELECT count(*), bool_and(agrees) agree FROM unnest(ARRAY[cluster.kmeans(7, missing => 'mean'), cluster.agglomerative(9, transform => 'auto', missing => 'mean')]) how,
     pg_temp.check_rules('odd', cluster.fit_from('odd', how));
SELECT cluster, f1 >= 0.9 good, agrees FROM pg_temp.check_rules('iris', cluster.fit_from('iris', cluster.kmeans(3), exclude => '{species}'));
SELECT rule, "precision", recall FROM cluster.rules('iris', cluster.fit_from('iris', cluster.kmeans(1)));

-- A profile is what plain SQL gives, with weights, gaps and a transform.
CREATE TEMP TABLE m AS SELECT cluster.fit_from('odd', cluster.kmeans(3, missing => 'mean', transform => '{"gaps": "log"}'), features => '{gaps,select,a<b,flag}') model;
CREATE TEMP TABLE p AS SELECT p.* FROM m, cluster.profile('odd', model, weight => 'w') p;
WITH plain AS (SELECT cluster.predict(model, odd) AS cluster, count(gaps) n, avg(gaps) mean, stddev_pop(gaps) sd, percentile_cont('{0.25,0.5,0.75}'::float8[]) WITHIN GROUP (ORDER BY gaps) q
               FROM m, odd, generate_series(1, w) GROUP BY ROLLUP (1))
SELECT p.cluster, p.rows = c.n AS rows, pg_temp.r(abs(p.mean - c.mean) + abs(stddev - c.sd) + abs(q1 - c.q[1]) + abs(median - c.q[2]) + abs(q3 - c.q[3])) own,
       pg_temp.r(abs(overall_mean - a.mean) + abs(overall_stddev - a.sd) + abs(overall_q1 - a.q[1]) + abs(overall_median - a.q[2]) + abs(overall_q3 - a.q[3])) overall
FROM p JOIN plain c USING (cluster), plain a WHERE feature = 'gaps' AND a.cluster IS NULL ORDER BY 1;
SELECT cluster, feature, summary, pg_temp.r(difference, 2) difference, category, share, shares FROM p WHERE feature <> 'gaps' ORDER BY cluster, feature;
SELECT bool_and(rank = expected) ranked FROM (SELECT rank, row_number() OVER (PARTITION BY cluster ORDER BY abs(difference) DESC, rank) expected FROM p) s;
SELECT DISTINCT cluster FROM cluster.profile('faithful', cluster.fit_from('faithful', cluster.dbscan(0.2, scale => 'standard'))) ORDER BY 1;

-- Principal components keep R's variances, classical scaling is the same up to signs, and discriminants have variance 1 within.
CREATE TEMP TABLE n AS SELECT cluster.fit_from('iris', cluster.kmeans(3, scale => 'none'), exclude => '{species}') model;
SELECT by, pg_temp.r(var_samp(x)) x, pg_temp.r(var_samp(y)) y, pg_temp.r(avg(x)) mean, pg_temp.r(corr(x, y)) corr FROM n, unnest('{pca,MDS}'::text[]) by, cluster.project('iris', model, by => by) GROUP BY 1 ORDER BY 1;
SELECT pg_temp.r(sum(xx) / 147) x, pg_temp.r(sum(yy) / 147) y FROM (SELECT regr_sxx(y, x) xx, regr_syy(y, x) yy FROM n, cluster.project('iris', model) GROUP BY cluster) s;
SELECT pg_temp.r(corr(x, y)) corr, count(id) FROM cluster.project('usarrests', cluster.fit_from('usarrests', cluster.kmeans(2)), key_type => NULL::text);

-- No rows, one row, nothing but noise, and nothing that varies.
SET client_min_messages = warning;
SELECT name, (SELECT count(*) FROM cluster.profile(source, model)) profile, (SELECT count(*) FROM cluster.rules(source, model)) rules,
       (SELECT count(*) FROM cluster.discriminants(source, model)) discriminants, (SELECT count(*) FROM cluster.stepwise(source, model)) steps,
       (SELECT count(*) FROM cluster.classification_functions(source, model)) functions,
       (SELECT count(x) FROM cluster.project(source, model)) project, (SELECT count(silhouette) FROM cluster.silhouettes(source, model)) silhouettes,
       cluster.report(source, model) LIKE '<!DOCTYPE html>%</html>' AND cluster.plot(source, model, 'mds') || cluster.plot_profile(source, model) LIKE '<svg%</svg>' pictures
FROM (VALUES ('none', 'SELECT * FROM iris WHERE false', (SELECT model FROM n)), ('one', 'SELECT * FROM iris WHERE id = 1', (SELECT model FROM n)),
             ('noise', 'iris', cluster.fit_from('iris', cluster.dbscan(0.001))),
             ('constant', 'SELECT id, 1 x FROM iris', cluster.fit_from('SELECT 1 x', cluster.kmeans(2)))) v(name, source, model);
SELECT cluster.plot_dendrogram(source, cluster.agglomerative(2)) || cluster.plot_choose_k(source, cluster.kmeans()) || cluster.plot_k_distances(source) LIKE '<svg%</svg>' pictures
FROM unnest(ARRAY['SELECT 1 x WHERE false', 'SELECT 1 x']) source;
RESET client_min_messages;

SELECT cluster.profile('iris', NULL);
SELECT cluster.profile('faithful', model) FROM n;
SELECT cluster.rules('iris', model, 0) FROM n;
SELECT cluster.project('iris', model, by => 'tsne') FROM n;
SELECT cluster.project('iris', cluster.fit_from('iris', cluster.kmeans(1)), by => 'discriminants');
SELECT cluster.project('usarrests', cluster.fit_from('usarrests', cluster.kmeans(2)));
SELECT cluster.plot('iris', model, x => 'stem') FROM n;
SELECT cluster.plot('iris', model, y => 'petal_width') FROM n;
SELECT cluster.plot('iris', model, 'pca', x => 'petal_width') FROM n;
SELECT cluster.discriminants('iris', 'genus');
SELECT cluster.discriminants('iris', NULL::text);
SELECT cluster.discriminants('SELECT i % 2 l, array_agg(random()) v FROM generate_series(1, 4) i, generate_series(1, 401) GROUP BY i', 'l');
SELECT cluster.stepwise('iris', 'species', 1, 2);
SELECT cluster.stepwise('iris', 'species', 'NaN');
SELECT cluster.plot_dendrogram('iris', cluster.kmeans(2));
SELECT cluster.plot_dendrogram('iris', cluster.agglomerative(2), max_leaves => 1);
SELECT cluster.plot_dendrogram('iris', cluster.agglomerative(2), labels => 'genus');
SELECT cluster.plot_k_distances('iris', cluster.kmeans(2));
