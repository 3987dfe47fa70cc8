\i sql/fixtures/classic_data.sql
\set VERBOSITY terse
SET search_path = cluster, public;

CREATE TEMP VIEW pairs AS
SELECT a.state AS a, b.state AS b,
       sqrt((a.murder - b.murder) ^ 2 + (a.assault - b.assault) ^ 2 + (a.urbanpop - b.urbanpop) ^ 2 + (a.rape - b.rape) ^ 2) AS d
FROM usarrests a JOIN usarrests b ON a.state < b.state;

-- The same trees as from the features.
SELECT linkage, count(*) FILTER (WHERE abs(p.height - f.height) < 1e-9 AND p.size = f.size) AS equal_steps
FROM unnest('{single,complete,average,weighted,centroid,median,ward,flexible}'::text[]) linkage,
     merges('pairs', agglomerative(linkage => linkage, metric => 'precomputed'), key_type => NULL::text) p
     JOIN merges('usarrests', agglomerative(linkage => linkage, scale => 'none'), key_type => NULL::text) f USING (step)
GROUP BY 1 ORDER BY 1;
SELECT name, count(*) AS states, count(DISTINCT p.cluster) > 2 AS several,
       count(DISTINCT (p.cluster, f.cluster)) = least(count(DISTINCT p.cluster), count(DISTINCT f.cluster)) AS same
FROM (VALUES ('diana', divisive(4, metric => 'precomputed'), divisive(4, scale => 'none')),
             ('kmedoids', kmedoids(3, metric => 'precomputed'), kmedoids(3, scale => 'none')),
             ('dbscan', dbscan(20, 3, metric => 'precomputed'), dbscan(20, 3, scale => 'none'))) m(name, of_pairs, of_rows),
     assign('pairs', of_pairs, key_type => NULL::text) p JOIN assign('usarrests', of_rows, key_type => NULL::text) f USING (id)
GROUP BY 1 ORDER BY 1;
SELECT count(*) FILTER (WHERE abs(p.distance - f.distance) < 1e-9 AND p.is_knee = f.is_knee) AS equal_k_distances
FROM k_distances('pairs', dbscan(metric => 'precomputed')) p JOIN k_distances('usarrests', dbscan(scale => 'none')) f USING (rank);

-- Ties go by the keys, whatever the order and direction of the pairs.
CREATE TEMP TABLE ring AS SELECT i::int2 AS a, j::int8 AS b, least(j - i, 12 + i - j) AS d FROM generate_series(1, 12) i, generate_series(i, 12) j;
SELECT * FROM merges('ring', agglomerative(linkage => 'average', metric => 'precomputed'))
EXCEPT SELECT * FROM merges('SELECT b, a, d FROM ring UNION ALL SELECT * FROM ring ORDER BY 1 DESC', agglomerative(linkage => 'average', metric => 'precomputed'));

-- Pairs that are left out.
CREATE TEMP TABLE links (a int, b int, d float8);
INSERT INTO links VALUES (1, 2, 1), (3, 2, 2), (4, 5, 1.5), (6, 6, NULL), (1, 6, 'Infinity');
SELECT * FROM assign('links', agglomerative(height => 10, linkage => 'single', metric => 'precomputed')) ORDER BY id;
SELECT id, cluster FROM assign('SELECT * FROM links UNION ALL VALUES (3, 7, 1)', agglomerative(2, linkage => 'single', metric => 'precomputed')) ORDER BY id;
SELECT * FROM merges('links', agglomerative(linkage => 'single', metric => 'precomputed'));
SELECT * FROM assign('SELECT * FROM links WHERE a < 4 AND b < 4', agglomerative(2, linkage => 'complete', metric => 'precomputed'));
SELECT * FROM assign('SELECT * FROM links WHERE a < 4 AND b < 4', divisive(2, metric => 'precomputed'));

-- Other keys, other columns, and groups.
\set single 'agglomerative(height => 1, linkage => ''single'', metric => ''precomputed'')'
SELECT id, cluster FROM assign($$VALUES (date '2024-01-01', date '2024-01-02', interval '1 s')$$, :single, key_type => NULL::text) ORDER BY length(id), id;
SELECT count(DISTINCT id) FROM assign('SELECT md5(a::text)::uuid, md5(b::text)::uuid, d FROM links', :single, key_type => NULL::uuid);
SELECT count(*) FROM assign('SELECT d, 0 AS x, b, a FROM links', :single, features => '{a,b,d}');
SELECT count(*) FROM assign('SELECT 0 AS x, * FROM links', :single, exclude => '{x}');
SELECT id, cluster FROM assign('VALUES (1, 1, 2, 1), (1, 2, 3, 2), (2, 1, 4, 0), (2, 5, 5, 0)', :single, group_by => '{column1}') ORDER BY 1, 2;
SELECT count(*) FROM assign('SELECT * FROM links WHERE false', :single);

-- Bad input.
SELECT * FROM assign('VALUES (1, 2, -1)', :single);
SELECT * FROM assign('VALUES (1, 2, NULL::float8)', :single);
SELECT * FROM assign($$VALUES (1, 2, 'NaN'::float8)$$, :single);
SELECT * FROM assign('VALUES (1, 2, 1e200)', :single);
SELECT * FROM assign('VALUES (1, NULL::int, 1)', :single);
SELECT * FROM assign('VALUES (1, 2, 1), (2, 1, 3)', :single);
SELECT * FROM assign($$VALUES (1, 'b', 1)$$, :single);
SELECT * FROM assign($$VALUES (1, 2, 'far')$$, :single);
SELECT * FROM assign($$VALUES ('a', 'b', 1)$$, :single);
SELECT * FROM assign('VALUES (1, 2)', :single);
SELECT * FROM assign('links', :single, weight => 'd');
SELECT fit((a, b, d), :single) FROM links;
SELECT label((a, b, d), :single) OVER () FROM links;

-- A model only describes the clusters.
CREATE TEMP TABLE m AS SELECT fit_from('pairs', agglomerative(2, linkage => 'average', metric => 'precomputed', cophenetic => true)) AS model;
SELECT k, rows, round(height::numeric, 4) AS height, round(cophenetic_correlation::numeric, 6) AS cophenetic FROM m, info(model::text::model);
SELECT cluster, size, center FROM m, clusters(model);
SELECT round(objective::numeric, 6) = (SELECT round(objective::numeric, 6) FROM info(fit_from('usarrests', kmedoids(3, scale => 'none')))) AS same_objective
FROM info(fit_from('pairs', kmedoids(3, metric => 'precomputed')));
SELECT fit_from('SELECT * FROM links WHERE false', :single) IS NULL AS no_pairs;
SELECT predict(model, 1) FROM m;
SELECT count(*) FROM m, assign('links', model, key => 'a');
SELECT cut(model, 3) FROM m;
SELECT jsonb_set(model::jsonb, '{state}', '{}')::model FROM m;
