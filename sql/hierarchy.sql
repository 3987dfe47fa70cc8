\i sql/fixtures/classic_data.sql
\set VERBOSITY terse
SET search_path = cluster, public;

-- The last merges of USArrests, as SciPy and R have them.
SELECT linkage, count(*) AS steps, round((array_agg(height ORDER BY step DESC))[1]::numeric, 6) AS last, max(size) AS size
FROM unnest('{single,complete,average,weighted,centroid,median,ward,flexible}'::text[]) WITH ORDINALITY AS l(linkage, n),
     merges('usarrests', agglomerative(linkage => linkage, scale => 'none'), key_type => NULL::text)
GROUP BY n, linkage ORDER BY n;
-- Sums over the whole trees, as R has them. R does not keep the order of DIANA's splits of equal height.
SELECT name, round(sum(step * height)::numeric, 4) AS heights, sum(step * size) FILTER (WHERE name <> 'diana') AS sizes
FROM (SELECT linkage, agglomerative(linkage => linkage, scale => 'none') FROM unnest('{single,complete,average,weighted,centroid,median,ward,flexible}'::text[]) linkage
      UNION ALL SELECT 'diana', divisive(scale => 'none')) m(name, method), merges('usarrests', method, key_type => NULL::text)
GROUP BY 1 ORDER BY 1;
SELECT round(height::numeric, 6) AS top, round(divisive_coefficient::numeric, 6) AS coefficient
FROM info(fit_from('usarrests', divisive(1, scale => 'none')));
SELECT round(cophenetic_correlation::numeric, 6) AS cophenetic
FROM info(fit_from('usarrests', agglomerative(3, linkage => 'average', scale => 'none', cophenetic => true)));
SELECT step, round(height::numeric, 4) AS height, size, left_id, left_step, right_id, right_step
FROM merges('usarrests', agglomerative(linkage => 'average', scale => 'none'), key_type => NULL::text) WHERE step IN (1, 2, 48, 49);

-- Cuts.
CREATE TEMP TABLE m AS SELECT fit_from('usarrests', agglomerative(4, scale => 'none')) AS model;
SELECT cluster, size FROM m, clusters(model);
SELECT cluster, size FROM m, clusters(cut(model, k => 2));
SELECT k, height FROM m, info(cut(model, height => 200));
SELECT cut(model, 7)::text = fit_from('usarrests', agglomerative(7, scale => 'none'))::text AS same_as_fitted FROM m;
SELECT count(*) FILTER (WHERE (info(cut(model, height => (info(cut(model, k))).height))).k = k) AS heights_that_return
FROM m, generate_series(1, 50) k;
SELECT count(*) FILTER (WHERE (info(cut(model, k))).k = k) AS cuts_with_k_clusters_despite_inversions
FROM fit_from('usarrests', agglomerative(1, linkage => 'centroid')) model, generate_series(1, 50) k;
SELECT k FROM info(cut(fit_from('usarrests', divisive(2, strategy => 'bisecting')), 20));
SELECT cut(NULL, 2) IS NULL AS no_model;
SELECT cut(model) FROM m;
SELECT cut(model, 0) FROM m;
SELECT cut(model, 2, 5) FROM m;
SELECT cut(model, height => 'NaN') FROM m;
SELECT cut(fit_from('usarrests', kmeans(2)), 3);

-- Every verb gives the same clusters and distances.
SELECT method::jsonb ->> 'method' AS method, count(*) FILTER (WHERE a.cluster = w.cluster AND a.cluster = predict(model, u)
                                                              AND a.distance = distance(model, u)) AS agreeing
FROM unnest(ARRAY[agglomerative(3, linkage => 'complete', metric => 'manhattan'), divisive(3)]) method,
     LATERAL (SELECT fit(f, method) AS model FROM (SELECT murder, assault, urbanpop, rape FROM usarrests) f) fitted,
     assign('usarrests', method, key_type => NULL::text) a JOIN usarrests u ON u.state = a.id,
     LATERAL (SELECT state, label((murder, assault, urbanpop, rape), method) OVER () AS cluster FROM usarrests) w
WHERE w.state = u.state GROUP BY 1 ORDER BY 1;
-- A new row follows its nearest row, not its nearest centre.
SELECT predict(model, 11.4), predict(model, 12.6)
FROM (SELECT fit(x, agglomerative(2, linkage => 'single')) AS model FROM unnest('{1,2,3,4,5,6,7,8,9,10,14}'::int[]) x) f;

-- Equal, weighted and unusable rows.
CREATE TEMP TABLE t (id int, x float8, w float8);
INSERT INTO t VALUES (5, 1, 1), (2, 1, 1), (3, 1, 1), (1, 4, 2), (4, 10, 1), (6, NULL, 1), (7, 9, 0);
SELECT * FROM merges('t', agglomerative(linkage => 'average', scale => 'none'), weight => 'w');
SELECT id, cluster FROM assign('t', agglomerative(3), weight => 'w') ORDER BY id;
SELECT x, label(x, agglomerative(3)) OVER (), label(x, divisive(3)) OVER () FROM unnest('{1,1,1,2,2}'::int[]) x;
SELECT label((x, x), agglomerative(2, linkage => 'average', metric => 'cosine')) OVER () FROM unnest('{1,2}'::int[]) x;
SELECT count(*) FROM merges('SELECT id, x FROM t WHERE false', agglomerative());
SELECT count(*) FROM merges('SELECT id, x FROM t WHERE id = 1', divisive());
SELECT id, cluster, distance FROM assign('SELECT id, x FROM t WHERE id = 1', agglomerative(2, linkage => 'flexible', cophenetic => true));
SELECT * FROM merges('SELECT md5(id::text)::uuid AS id, x FROM t WHERE id < 3', divisive(scale => 'none'), key_type => NULL::uuid);

-- Offsets and extreme weights change nothing.
SELECT linkage, bool_and(plain = shifted AND plain = light AND plain = heavy) AS same
FROM unnest('{ward,average,centroid}'::text[]) linkage, agglomerative(4, linkage => linkage, scale => 'none') method,
     LATERAL (SELECT label((assault, urbanpop), method) OVER () AS plain, label((assault + 1.7e15, urbanpop), method) OVER () AS shifted,
                     label((assault, urbanpop), method, 2 ^ -600::float8) OVER () AS light, label((assault, urbanpop), method, 2 ^ 150::float8) OVER () AS heavy
              FROM usarrests) l
GROUP BY 1 ORDER BY 1;

-- Bad input.
SELECT agglomerative(0);
SELECT agglomerative(2, height => 1);
SELECT agglomerative(height => -1);
SELECT agglomerative(2, linkage => 'wart');
SELECT agglomerative(2, linkage => 'ward', metric => 'manhattan');
SELECT agglomerative(2, linkage => 'median', metric => 'cosine');
SELECT agglomerative(2, beta => 0.1);
SELECT agglomerative(2, linkage => 'flexible', beta => 1);
SELECT divisive(2, strategy => 'halves');
SELECT divisive(2, strategy => 'bisecting', metric => 'gower');
SELECT * FROM merges('iris', kmeans(3));
SELECT merges('usarrests', model, key_type => NULL::text) FROM m;
SELECT * FROM merges('usarrests', agglomerative());
