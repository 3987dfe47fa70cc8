\pset format unaligned
DO $$ BEGIN PERFORM setseed(0.7); END $$;
CREATE FUNCTION pg_temp.normal() RETURNS float8 LANGUAGE sql VOLATILE RETURN sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random());
CREATE FUNCTION pg_temp.poisson(rate float8) RETURNS integer LANGUAGE plpgsql VOLATILE AS $$
DECLARE count integer := -1;
BEGIN
  WHILE rate > 0 LOOP rate := rate + ln(1 - random()); count := count + 1; END LOOP;
  RETURN count;
END $$;

-- Two kinds of customer that overlap in every feature. Age and the logarithm of spend have the covariance 2.
CREATE TEMP TABLE truth AS SELECT * FROM (VALUES (1, 0.7, 30, 50, 0.2, 1.5, 0.8, 0.1), (2, 0.3, 42, 200, 0.6, 6, 0.3, 0.5)) t(cluster, prior, age, spend, rate, visits, web, member);
CREATE TEMP TABLE whole AS
SELECT pg_temp.poisson(visits) AS visits, age + 5 * z AS age, spend * exp(0.4 * z + 0.3 * pg_temp.normal()) AS spend,
       100 / (1 + (1 - rate) / rate * exp(0.7 * pg_temp.normal())) AS rate,
       CASE WHEN random() < web THEN 'web' WHEN random() < 0.9 THEN 'shop' ELSE 'phone' END AS channel, random() < member AS member
FROM (SELECT truth.*, pg_temp.normal() AS z FROM truth, generate_series(1, (12000 * prior)::integer) OFFSET 0) t;
CREATE TEMP TABLE holed AS
SELECT CASE WHEN random() > 0.2 THEN visits END AS visits, CASE WHEN random() > 0.2 THEN age END AS age, CASE WHEN random() > 0.2 THEN spend END AS spend,
       CASE WHEN random() > 0.2 THEN rate END AS rate, CASE WHEN random() > 0.2 THEN channel END AS channel, CASE WHEN random() > 0.2 THEN member END AS member
FROM whole;
\set families '{"spend": "LogNormal", "rate": {"family": "logit", "bounds": [0, 100]}, "visits": "poisson"}'
CREATE TEMP TABLE models AS SELECT source, cluster.fit_from(source, cluster.em(2, distributions => :'families', missing => 'marginalize')) AS model
FROM unnest('{whole,holed}'::text[]) source;

SELECT source, cluster, abs(c.prior - t.prior) < 0.015 AS prior, abs(center[1] / visits - 1) < 0.04 AS poisson, abs(center[2] - age) < 0.4 AS normal,
       abs(center[3] / spend - 1) < 0.04 AS lognormal, abs(center[4] - 100 * rate) < 1.2 AS logit,
       greatest(abs(covariance[2][2] / 25 - 1), abs(covariance[3][3] / 0.25 - 1), abs(covariance[2][3] / 2 - 1), abs(covariance[4][4] / 0.49 - 1)) < 0.1 AS covariance,
       covariance[5][5] IS NULL AND covariance[6][6] IS NULL AS categories,
       abs(exp(cluster.log_density(model, ROW(NULL::int, NULL::int, NULL::int, NULL::int, 'web'::text, NULL::bool)))
           * (cluster.memberships(model, ROW(NULL::int, NULL::int, NULL::int, NULL::int, 'web'::text, NULL::bool)))[cluster] / c.prior - web) < 0.03 AS categorical
FROM models, cluster.clusters(model) c JOIN truth t USING (cluster) ORDER BY 1, 2;

-- The rows' densities make up the likelihood, and a row with no values has the priors.
SELECT abs(sum(cluster.log_density(model, h)) / (SELECT log_likelihood FROM models, cluster.info(model) WHERE source = 'holed') - 1) < 1e-11 AS adds_up,
       count(cluster.predict(model, h)) AS labelled FROM models, holed h WHERE source = 'holed';
SELECT abs((cluster.memberships(model, r))[cluster] - prior) < 1e-9 AS prior, abs(cluster.log_density(model, r)) < 1e-9 AS certain
FROM models, cluster.clusters(model), (SELECT (NULL::holed).*) r WHERE source = 'holed';
-- An unseen category says nothing about the cluster, and is very unlikely.
SELECT abs((cluster.memberships(model, a))[1] - (cluster.memberships(model, b))[1]) < 1e-9 AS same, cluster.log_density(model, a) < cluster.log_density(model, b) - 20 AS rare
FROM models, LATERAL (VALUES (3, 36, 90, 40, 'fax', true)) a(visits, age, spend, rate, channel, member),
     LATERAL (VALUES (3, 36, 90, 40, NULL::text, true)) b(visits, age, spend, rate, channel, member) WHERE source = 'holed';

-- Densities are in the data's units, so they add up to 1.
SELECT options, round(sum(exp(cluster.log_density(model, ROW(x::float8))) * step)::numeric, 2) AS total
FROM (VALUES ('rate', '{"rate": "lognormal"}', 'none', 0.25, 600, 0.5), ('rate', '{"rate": "logit"}', 'none', NULL, NULL, 0.1), ('visits', '{"visits": "poisson"}', 'none', 0, 60, 1),
             ('rate', '{}', '{"rate": "log"}', 0.25, 600, 0.5), ('rate', '{}', '{"rate": "sqrt"}', 0.25, 600, 0.5)) v(feature, families, transform, low, high, step),
     concat(families, transform) options,
     cluster.fit_from('SELECT * FROM whole WHERE age > 33', cluster.em(2, distributions => families::jsonb, transform => transform), features => ARRAY[feature]) model,
     (SELECT min(rate)::numeric, max(rate)::numeric FROM whole WHERE age > 33) r, generate_series(coalesce(low, min), coalesce(high, max), step) x GROUP BY 1 ORDER BY 1;

-- Two-valued features are categories unless they are said to be normal; values on a bound are within it.
SELECT families, share FROM (VALUES ('{}'), ('{"x": "normal"}'), ('{"x": {"family": "logit", "bounds": [0, 1]}}')) v(families),
  cluster.centers(cluster.fit_from('SELECT i % 4 / 3 AS x FROM generate_series(1, 8) i', cluster.em(1, distributions => families::jsonb)));
-- A mean may stand in for a missing count.
SELECT count(cluster.predict(m, h)) FROM cluster.fit_from('holed', cluster.em(2, distributions => :'families', missing => 'mean', max_iterations => 1)) m, holed h;

SELECT cluster.em(2, distributions => '{"x": "gamma"}');
SELECT cluster.em(2, distributions => '["normal"]');
SELECT cluster.em(2, distributions => '{"x": {"family": "logit", "lower": 0}}');
SELECT cluster.em(2, distributions => '{"x": {"family": "logit", "bounds": [1, 1]}}');
SELECT cluster.em(2, distributions => '{"x": {"family": "normal", "bounds": [0, 1]}}');
SELECT cluster.fit_from('whole', cluster.em(2, distributions => '{"spent": "lognormal"}'));
SELECT cluster.fit_from('whole', cluster.em(2, distributions => '{"channel": "poisson"}'));
SELECT cluster.fit_from('whole', cluster.em(2, distributions => '{"spend": "lognormal"}', transform => '{"spend": "log"}'));
SELECT cluster.fit_from('whole', cluster.em(2, distributions => '{"visits": "lognormal"}'));
SELECT cluster.fit(t, cluster.em(2, distributions => '{"x": "poisson"}')) FROM (VALUES (1), (3.5), (2.5), (4)) t(x);
SELECT cluster.fit(t, cluster.em(2, distributions => '{"x": "poisson"}')) FROM (VALUES (1), (-2), (4)) t(x);
SELECT cluster.fit(t, cluster.em(2, distributions => '{"x": {"family": "logit", "bounds": [0, 1]}}')) FROM (VALUES (0.5), (1.5)) t(x);
SELECT cluster.predict(model, (3, 36, -5, 40, 'web'::text, true)) FROM models;
SELECT cluster.predict(model, (3, 36, 90, 101, 'web'::text, true)) FROM models;
SELECT cluster.predict(model, (-1, 36, 90, 40, 'web'::text, true)) FROM models;
SELECT cluster.log_density(model, (2.5, 36, 90, 40, 'web'::text, true)) FROM models;
