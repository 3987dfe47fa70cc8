-- Run by `make demo`, which names the directory for the report.
\pset footer off
\ir customers.sql

\echo
\echo 'A table of 20,000 customers: days since the last order, number of orders, and their total.'
\echo
\set ECHO queries
SELECT * FROM customers ORDER BY id LIMIT 5;

\echo 'Find five segments, on a log scale because all three have long tails. The model is a value, so it can be kept in a table.'
\echo
CREATE TABLE segmentation AS
SELECT cluster.fit_from(
  'customers',
  cluster.kmeans(5, transform => '{"recency": "log", "frequency": "log", "spend": "log"}'),
  features => '{recency,frequency,spend}') AS model;

\echo
\echo 'The segments, largest first, each with its typical customer.'
\echo
SELECT cluster AS segment, size AS customers,
       round(center[1]) AS recency, round(center[2]) AS frequency, round(center[3]) AS spend
FROM segmentation, cluster.clusters(model)
ORDER BY segment;

\echo 'What distinguishes each, as a WHERE clause, and how well that describes it.'
\echo
SELECT cluster AS segment, rule, round(100 * precision) AS "% precision", round(100 * recall) AS "% recall"
FROM segmentation, cluster.rules('customers', model);

\echo 'Assign every customer, and see where the money comes from.'
\echo
SELECT a.cluster AS segment,
       round(100 * count(*) / sum(count(*)) OVER ()) AS "% of customers",
       round(100 * sum(spend) / sum(sum(spend)) OVER ()) AS "% of spend"
FROM segmentation, cluster.assign('customers', model, features => '{recency,frequency,spend}') a
JOIN customers USING (id)
GROUP BY segment
ORDER BY segment;

\echo 'Predict the segment of a new customer.'
\echo
SELECT cluster.predict(model, newcomer) AS segment
FROM segmentation, (SELECT 6 AS recency, 38 AS frequency, 4100 AS spend) newcomer;

\echo 'Name the segments, and write a page with their sizes, shares of spend, rules and plots.'
\echo
UPDATE segmentation SET model = cluster.rename(model, 1, 'Gone');
UPDATE segmentation SET model = cluster.rename(model, 2, 'Regulars');
UPDATE segmentation SET model = cluster.rename(model, 3, 'Newcomers');
UPDATE segmentation SET model = cluster.rename(model, 4, 'Drifting away');
UPDATE segmentation SET model = cluster.rename(model, 5, 'The best');
\set report :output_directory '/report.html'
SELECT cluster.report('customers', model, title => 'Customer segments', totals => '{spend}') FROM segmentation
\g (format=unaligned tuples_only) :report

-- docs/images/segments.svg is a copy of this plot.
\set ECHO none
\set plot_path :output_directory '/segments.svg'
SELECT cluster.plot('customers', model, x => 'recency', y => 'spend') FROM segmentation
\g (format=unaligned tuples_only) :plot_path

\echo
\echo 'The report is at' :report
\echo 'To try your own data: make psql'
