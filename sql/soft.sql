\i sql/fixtures/classic_data.sql
\pset format unaligned
CREATE TEMP VIEW flowers AS SELECT sepal_length, sepal_width, petal_length, petal_width FROM iris;

-- The best known optima, with default settings.
SELECT abs(objective / 60.505711 - 1) < 1e-7 AS fcm FROM cluster.info(cluster.fit_from('flowers', cluster.fcm(3, scale => 'none')));
SELECT shape, abs(objective / best - 1) < 1e-7 OR (shape = 'diagonal' AND objective > best) AS em, log_likelihood = objective AS same, floored, converged
FROM (VALUES ('full', 'auto', -180.18548), ('tied', 'auto', -256.35404), ('diagonal', 'auto', -307.17757), ('spherical', 'none', -384.31410)) v(shape, scale, best),
     cluster.info(cluster.fit_from('flowers', cluster.em(3, shape, scale => v.scale)));
SELECT abs(objective / -1130.26396 - 1) < 1e-7 AS faithful FROM cluster.info(cluster.fit_from('faithful', cluster.em(2)));

-- Ten steps of scikit-learn's GaussianMixture, and five of e1071's cmeans, from the same start.
\set start '{{5,3.41,1.5,0.2},{6.03,2.8,4.31,1.3},{6.7,3.07,5.6,2.03}}'
SELECT shape, greatest(abs(i.log_likelihood - likelihood), abs(i.bic - v.bic), abs(i.aic - v.aic), abs(c.prior - v.prior), abs(center[3] - petal),
                       abs(cluster.log_density(m, (5.1, 3.5, 1.4, 0.2)) - density)) < 1e-7 AS agrees
FROM (VALUES ('full', -180.61496579, 581.69788452, 449.22993158, 0.30981836, 4.22239042, 1.57057947),
             ('tied', -256.39562418, 633.04649542, 560.79124836, 0.33368343, 4.27030412, 0.09806445),
             ('diagonal', -307.41419473, 745.10490711, 666.82838947, 0.39372609, 4.37588024, 1.06265812),
             ('spherical', -384.31813809, 853.81707618, 802.63627618, 0.41188680, 4.39946015, 0.25426272)) v(shape, likelihood, bic, aic, prior, petal, density),
     cluster.fit_from('flowers', cluster.em(3, shape, start => :'start', max_iterations => 10, tolerance => 0, scale => 'none')) m,
     cluster.info(m) i, cluster.clusters(m) c WHERE cluster = 2;
SELECT fuzziness, greatest(abs(objective - j), abs(center[3] - petal), abs((cluster.memberships(m, (7, 3.2, 4.7, 1.4)))[2] - membership)) < 1e-7 AS agrees
FROM (VALUES (2, 60.50628808, 4.36056277, 0.45180754), (1.5, 74.38427652, 4.37245374, 0.47637796)) v(fuzziness, j, petal, membership),
     cluster.fit_from('flowers', cluster.fcm(3, fuzziness, start => :'start', max_iterations => 5, tolerance => 0, scale => 'none')) m,
     cluster.info(m), cluster.clusters(m) WHERE cluster = 2;

-- A category is the same as its flags, each of them the root of 1/2 long.
SELECT abs(a.objective / b.objective - 1) < 1e-7 AS one_hot
FROM cluster.info(cluster.fit_from('SELECT petal_length, species FROM iris', cluster.fcm(2, scale => 'none'))) a,
     cluster.info(cluster.fit_from($$SELECT petal_length, (species = 'setosa')::int AS s, (species = 'versicolor')::int AS e,
                                            (species = 'virginica')::int AS i FROM iris$$, cluster.fcm(2, scale => 'none'))) b;
-- Lengths mean nothing under cosine, and on the globe a centre can lie across the date line.
SELECT array_agg(n) FROM (SELECT cluster.label((x, y), cluster.fcm(2, metric => 'cosine')) OVER () FROM (VALUES (1, 0), (90, 1), (5, 0.1), (0, 2), (1, 70)) t(x, y)) s(n);
SELECT abs(round(center[1])) AS latitude, abs(round(center[2])) AS longitude, round(sqrt(eta)) AS metres
FROM cluster.clusters((SELECT cluster.fit((a, b), cluster.pcm(1, eta => '{1e12}', metric => 'haversine')) FROM (VALUES (1, 179), (-1, -179), (1, -179), (-1, 179)) t(a, b)));

-- Widths that a model reports give the same clusters when passed back.
SET client_min_messages = warning;
SELECT abs(a.objective / b.objective - 1) < 1e-9 AS same FROM cluster.fit_from('flowers', cluster.pcm(3)) m, cluster.info(m) a,
  cluster.info(cluster.fit_from('flowers', cluster.pcm(3, eta => (SELECT array_agg(eta) FROM cluster.clusters(m))))) b;
RESET client_min_messages;

-- Centres that coincide.
SELECT count(*) FROM cluster.assign('iris', cluster.pcm(3), exclude => '{species}');
DO $$ BEGIN PERFORM setseed(0.3); END $$;
SELECT cluster.fit(x, cluster.fcm(3)) IS NOT NULL AS fitted FROM (SELECT array_agg(random()) FROM generate_series(1, 12000) i GROUP BY i % 300) t(x);

-- Awkward inputs, in every method.
CREATE TEMP TABLE methods AS SELECT * FROM (VALUES ('fcm'), ('pcm'), ('gustafson_kessel'), ('gath_geva'), ('em')) t(name);
CREATE FUNCTION pg_temp.sizes(source text, options text) RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE name text; sizes text; results text[];
BEGIN
  FOR name IN TABLE methods LOOP
    EXECUTE format($q$SELECT string_agg(n || CASE WHEN sound THEN '' ELSE ' unsound' END, '+' ORDER BY cluster) FROM (
      SELECT (a).cluster, count(*) n, bool_and((a).cluster IS NULL OR (0 <= ALL ((a).memberships) AND 1 >= ALL ((a).memberships) AND (a).distance < 'infinity'
        AND (%2$L = 'pcm' OR abs((SELECT sum(u) FROM unnest((a).memberships) u) - 1) < 1e-12))) sound
      FROM (SELECT cluster.assignment(t, cluster.%2$s(%3$s)) OVER () a FROM (%1$s) t) s GROUP BY 1) g$q$, source, name, options) INTO sizes;
    results := results || coalesce(sizes, 'none');
  END LOOP;
  RETURN array_to_string(results, ', ');
END $$;
-- Gustafson-Kessel's cluster of the equal rows has a fixed volume, and reaches into the blob.
SELECT what, pg_temp.sizes(source, options) FROM (VALUES
  ('no rows', 'SELECT 1 WHERE false', '2'),
  ('one row', 'SELECT 1 a, 2 b', '2'),
  ('all NULL', 'SELECT NULL::int FROM generate_series(1, 3)', '2'),
  ('k = 1', 'TABLE flowers', '1'),
  ('two values', 'VALUES (1), (1), (2), (2), (2)', '3'),
  ('rows on the centres', 'VALUES (0), (0), (10), (10)', '2'),
  ('fewer rows than k', 'VALUES (1, 5), (2, 3), (4, 4)', '75'),
  ('equal rows', 'SELECT 7 a, 8 b FROM generate_series(1, 1000)', '3'),
  ('equal rows beside a blob', 'SELECT sin(i) a, cos(3 * i) b FROM generate_series(1, 100) i UNION ALL SELECT 9, 9 FROM generate_series(1, 50)', '2'),
  ('y = 2x', 'SELECT x, 2 * x y FROM generate_series(1, 90) i, LATERAL (SELECT sin(i) + 20 * (i % 3 / 2)) s(x)', '2'),
  ('a large offset', 'SELECT 1.7e15::float8 + i % 7 + 100 * (i % 3 / 2) a, i % 5 + 50 * (i % 3 / 2) b FROM generate_series(1, 90) i', '2, scale => ''none'''),
  ('huge', 'SELECT 1e290 * (sin(i) + 20 * (i % 3 / 2)) FROM generate_series(1, 90) i', '2'),
  ('tiny', 'SELECT 1e-80 * (sin(i) + 20 * (i % 3 / 2)) FROM generate_series(1, 90) i', '2, scale => ''none'''),
  ('more features than rows', 'SELECT array_agg(sin(i * j) + 30 * (i % 3 / 2)) FROM generate_series(1, 9) i, generate_series(1, 20) j GROUP BY i', '2')
) v(what, source, options);
DELETE FROM methods WHERE name = 'em';
SELECT pg_temp.sizes('SELECT sin(i) + 20 * (i % 3 / 2) FROM generate_series(1, 90) i', '2, fuzziness => 1.0001');
SELECT floored FROM cluster.info(cluster.fit_from('SELECT petal_length AS x, 2 * petal_length AS y, sepal_width FROM iris', cluster.em(1)));
SELECT abs(a.objective - b.objective) < 1e-9 AS constant_changes_nothing
FROM cluster.info(cluster.fit_from('SELECT *, 5 AS c FROM flowers', cluster.em(2))) a, cluster.info(cluster.fit_from('flowers', cluster.em(2))) b;
SELECT abs(a.bic - b.bic) < 1e-9 AS weights_are_rows
FROM cluster.info(cluster.fit_from('SELECT *, 2 AS w FROM flowers', cluster.em(2), weight => 'w')) a,
     cluster.info(cluster.fit_from('TABLE flowers UNION ALL TABLE flowers', cluster.em(2))) b;

SELECT cluster.fcm(2, fuzziness => 1);
SELECT cluster.gath_geva(2, fuzziness => 'NaN');
SELECT cluster.pcm(2, fuzziness => 51);
SELECT cluster.fcm(2, metric => 'manhattan');
SELECT cluster.fcm(2, missing => 'marginalize');
SELECT cluster.pcm(2, eta => '{1,0}');
SELECT cluster.pcm(2, eta => '{1,2,3}');
SELECT cluster.gustafson_kessel(volumes => '{1,2}');
SELECT cluster.em(2, 'diag');
SELECT cluster.fit_from('iris', cluster.gustafson_kessel(3));
SELECT cluster.fit(x, cluster.em(2)) FROM (SELECT array_agg(sin(i * j)) FROM generate_series(1, 3) i, generate_series(1, 257) j GROUP BY i) t(x);
SELECT cluster.log_density(cluster.fit_from('flowers', cluster.fcm(2)), (1, 2, 3, 4));
