\i sql/fixtures/classic_data.sql
\set VERBOSITY terse
CREATE FUNCTION pg_temp.r(float8, integer DEFAULT 6) RETURNS numeric LANGUAGE sql RETURN round($1::numeric, $2);
CREATE TEMP VIEW flowers AS SELECT id, sepal_length, sepal_width, petal_length, petal_width FROM iris;

-- Iris by species. scikit-learn gives 0.503477, 487.330876 and 0.751371; R the rest.
CREATE TEMP TABLE q AS SELECT (cluster.quality(f, species)).* FROM iris, LATERAL (SELECT sepal_length, sepal_width, petal_length, petal_width) f;
SELECT clusters, rows, pg_temp.r(silhouette) silhouette, silhouette_error, pg_temp.r(calinski_harabasz) ch, pg_temp.r(davies_bouldin) db FROM q;
SELECT pg_temp.r(trace_w, 4) trace_w, pg_temp.r(det_w, 4) det_w, pg_temp.r(trace_b_w_inv) trace_b_w_inv, pg_temp.r(wilks_lambda) wilks, xie_beni FROM q;
SELECT features, pg_temp.r(scatter_total[1][3]) = (SELECT pg_temp.r(150 * covar_pop(sepal_length, petal_length)) FROM iris) total,
       pg_temp.r(scatter_within[2][4] + scatter_between[4][2] - scatter_total[2][4]) sum,
       pg_temp.r(deviation_ratio ^ 2 * 147 / 2 - calinski_harabasz) ratio FROM q;

-- Mean distances and each row's silhouette, from the definitions.
CREATE TEMP TABLE pairs AS
SELECT a.id, b.species, a.species = b.species own, sqrt((a.sepal_length - b.sepal_length) ^ 2 + (a.sepal_width - b.sepal_width) ^ 2
       + (a.petal_length - b.petal_length) ^ 2 + (a.petal_width - b.petal_width) ^ 2) d FROM iris a JOIN iris b ON a.id <> b.id;
SELECT pg_temp.r(mean_within - (SELECT avg(d) FROM pairs WHERE own)) own, pg_temp.r(mean_between - (SELECT avg(d) FROM pairs WHERE NOT own)) other FROM q;
WITH means AS (SELECT id, own, avg(d) d FROM pairs GROUP BY id, species, own),
     plain AS (SELECT id, min(d) FILTER (WHERE own) a, min(d) FILTER (WHERE NOT own) b FROM means GROUP BY id)
SELECT count(*), pg_temp.r(max(abs(s - (b - a) / greatest(a, b))), 12) gap
FROM plain JOIN (SELECT id, cluster.silhouette(ARRAY[sepal_length, sepal_width, petal_length, petal_width], species) OVER () s FROM iris) w USING (id);

-- A model and its method give the same space, and W is the k-means objective, with a category too.
CREATE TEMP TABLE m AS SELECT cluster.fit_from('iris', cluster.kmeans(3)) model;
SELECT pg_temp.r((a).trace_w - objective) w, pg_temp.r((a).silhouette - (b).silhouette) same, cardinality((a).features) terms,
       pg_temp.r((a).silhouette - (SELECT avg(silhouette) FROM m, cluster.silhouettes('iris', model))) by_row
FROM m, cluster.info(model), (
  SELECT cluster.quality(f, cluster.predict(model, f), model) a, cluster.quality(f, cluster.predict(model, f), cluster.kmeans()) b
  FROM m, (SELECT sepal_length, sepal_width, petal_length, petal_width, species FROM iris) f) x;
SELECT c.* FROM cluster.center_distances((SELECT cluster.fit((x, y), cluster.kmeans(2, scale => 'none')) FROM (VALUES (0, 0), (3, 4)) v(x, y))) c;

-- The soft indices, from their definitions.
CREATE TEMP TABLE soft AS SELECT cluster.fit_from('flowers', cluster.fcm(3, fuzziness => 1.7, tolerance => 1e-12)) model;
SELECT pg_temp.r((x).partition_coefficient - u.squares) coefficient, pg_temp.r((x).partition_entropy - u.entropy) entropy,
       pg_temp.r((x).xie_beni - objective / 150 / (SELECT min(distance) ^ 2 FROM cluster.center_distances(model)), 4) xie_beni
FROM soft, cluster.info(model), (SELECT cluster.quality(f, cluster.predict(model, f), model) x FROM soft, flowers f) s,
     (SELECT sum(u * u) / 150 squares, -sum(u * ln(u)) / 150 entropy FROM soft, flowers f, unnest(cluster.memberships(model, f)) u) u;

-- Noise, NULL labels and missing values are counted. Equal rows may have different labels. Weight 3 is three rows.
SELECT clusters, rows, noise, unlabelled, skipped, pg_temp.r(silhouette) silhouette, trace_w
FROM (SELECT (cluster.quality(x, c, cluster.dbscan(1, scale => 'none'))).* FROM (VALUES (0, 1), (2, 1), (2, 2), (4, 2), (2, 0), (9, NULL), (NULL, 1)) v(x, c)) s;
SELECT (SELECT (cluster.quality(x, c, cluster.kmeans(), w)).silhouette FROM (VALUES (0, 'a', 3), (1, 'a', 1), (5, 'b', 2), (7, 'b', 0)) v(x, c, w))
     = (SELECT (cluster.quality(x, c, cluster.kmeans())).silhouette FROM (VALUES (0, 'a'), (0, 'a'), (0, 'a'), (1, 'a'), (5, 'b'), (5, 'b')) v(x, c)) same;
SELECT (SELECT cluster.quality(f, f.waiting::integer % 3 + 1 ORDER BY waiting) FROM (SELECT eruptions, waiting FROM faithful) f)
     = (SELECT cluster.quality(f, f.waiting::integer % 3 + 1 ORDER BY eruptions) FROM (SELECT eruptions, waiting FROM faithful) f) any_order;
SELECT cluster.quality(x, 1) IS NULL no_rows FROM generate_series(1, 0) x;
SELECT cluster.quality(NULL::float8, 1) all_null, cluster.quality(1, 1) one_row, cluster.quality(1, 0, cluster.hdbscan()) all_noise \gx
SELECT (cluster.quality(x, x > 1)).calinski_harabasz, (cluster.quality(7, x)).silhouette FROM (VALUES (1), (1), (2), (2)) v(x);
SELECT silhouette_error BETWEEN 1e-5 AND 0.003 sampled, abs(silhouette - 0.6265) < 0.005 near
FROM (SELECT (cluster.quality(x, x > 30000)).* FROM generate_series(1, 60000) x) s;

-- The first two are as scikit-learn gives them; one label for all is no information.
SELECT pg_temp.r((a).adjusted_rand) ari, pg_temp.r((a).normalized_mutual_information) nmi, (a).rows, (a).unlabelled FROM (
  SELECT cluster.agreement(a, b) FROM unnest('{0,0,0,1,1,1}'::integer[], '{0,0,1,1,2,2,7}'::text[]) u(a, b) UNION ALL
  SELECT cluster.agreement(a, b) FROM unnest('{0,0,1,1}'::bigint[], '{t,f,t,f}'::boolean[]) u(a, b) UNION ALL
  SELECT cluster.agreement(species, upper(species)) FROM iris UNION ALL
  SELECT cluster.agreement(species, 1) FROM iris UNION ALL
  SELECT cluster.agreement(NULL::integer, 1)) s(a);
-- Labels that are one double are still two labels, and 1.0 is 1.00.
SELECT (cluster.agreement(n, d)).* FROM (VALUES (1e20, date 'infinity'), (1e20 + 1, '-infinity'), (1.0, '2000-01-01'), (1.00, '2000-01-01')) v(n, d);
SELECT (q).clusters, (q).noise FROM (SELECT cluster.quality(1, n, cluster.hdbscan()) FROM unnest('{0,0.00,1e-400,1e400}'::numeric[]) n) s(q);

-- A category measures as a 0/1 term for each of its values does.
SELECT pg_temp.r((a).trace_w - (b).trace_w) trace_w, pg_temp.r((a).calinski_harabasz - (b).calinski_harabasz) ch,
       pg_temp.r((a).davies_bouldin - (b).davies_bouldin) db
FROM (SELECT cluster.quality((sepal_width, species, 'kind ' || id % 2), id / 40 + 1),
             cluster.quality(ARRAY[sepal_width, (species = 'setosa')::integer, (species = 'versicolor')::integer,
                                   (species = 'virginica')::integer, id % 2], id / 40 + 1) FROM iris) q(a, b);

-- Choosing k.
SELECT k, pg_temp.r(objective, 3) objective, pg_temp.r(silhouette, 4) silhouette, stability > 0.9 stable, separated, elbow, best, verdict
FROM cluster.choose_k('flowers', cluster.kmeans(scale => 'none'), '{3,1,2,2}') WHERE k <> 3;
SELECT pg_temp.r(objective) FROM cluster.choose_k('flowers', cluster.kmeans(7, scale => 'none'), '{2,3}') WHERE k = 3;
SELECT method, k, chosen FROM unnest(ARRAY[cluster.kmeans(), cluster.kmedoids(), cluster.fcm(), cluster.em(), cluster.agglomerative(), cluster.divisive()]) how, cluster.info(cluster.fit_from('faithful', how));
DO $$ BEGIN PERFORM setseed(0.5); END $$;
CREATE TEMP TABLE even AS SELECT random() x, random() y FROM generate_series(1, 500);
SELECT k, verdict FROM cluster.choose_k('even', cluster.kmeans()) WHERE best;
SELECT k, chosen FROM cluster.info(cluster.fit_from('even', cluster.kmeans()));
SELECT k, verdict FROM cluster.choose_k('even', cluster.em(), '{1,2,3,4,5,6}') WHERE best;
SELECT k, pg_temp.r(objective, 2) objective, pg_temp.r(bic - (-2 * objective + 11 * ln(272))) bic FROM cluster.choose_k('faithful', cluster.em(), '{1,2,3}') WHERE best;
SELECT array_agg(c ORDER BY x) FROM (SELECT x, cluster.label(x, cluster.kmeans()) OVER () c FROM unnest('{1,1,5,5,9,9}'::integer[]) x) s;
SELECT (cluster.info(cluster.fit(x, cluster.kmeans()))).k FROM unnest('{1,2,3,21,22,23}'::integer[]) x;
SELECT cluster.label(1, cluster.kmeans()) OVER ();
SELECT count(*) FROM cluster.choose_k('SELECT * FROM even WHERE false', cluster.kmeans());
SELECT k, best FROM cluster.choose_k('SELECT a::text, b::text, abs(a - b) + 20 * ((a < 5) <> (b < 5))::integer FROM generate_series(0, 9) a, generate_series(0, 9) b WHERE a < b',
                                     cluster.agglomerative(linkage => 'average', metric => 'precomputed'), '{2,3}');

SELECT cluster.quality(x, 1, NULL) FROM even;
SELECT cluster.quality(x, 1, cluster.kmeans(), -1) FROM even;
SELECT cluster.quality(x, 1, cluster.kmeans(1 + (x > 0.5)::integer)) FROM (VALUES (0), (1)) v(x);
SELECT cluster.quality(x, 1, cluster.dbscan(1, metric => 'precomputed')) FROM even;
SELECT cluster.quality(e, 1, model) FROM even e, m;
SELECT cluster.quality(x, x) FROM generate_series(1, 100001) x;
SELECT cluster.choose_k('even', cluster.dbscan(1));
SELECT cluster.choose_k('even', cluster.agglomerative(height => 1));
SELECT cluster.choose_k('even', cluster.kmeans(start => '{{0,0}}'));
SELECT cluster.choose_k('even', cluster.kmeans(), '{}');
SELECT cluster.choose_k('even', cluster.kmeans(), '{2,0}');
SELECT cluster.choose_k('even', cluster.kmeans(), '{2,NULL}');
SELECT cluster.choose_k('even', NULL);
