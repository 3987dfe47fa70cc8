-- A window function's argument may point into a tuple that the fetch of the next argument frees.
-- The allocator returns a tuple of over 8 kB to the operating system at once.
CREATE TEMP VIEW wide AS
SELECT i, i % 2 + 1 AS label, array_agg(i % 2 * 10 + sin(i * j) ORDER BY j) AS x
FROM generate_series(1, 40) i, generate_series(1, 1536) j GROUP BY i;

-- A slice is a copy, whereas the column itself points into the tuple.
SELECT round(sum(s)::numeric, 3) FROM (SELECT cluster.silhouette(x[:], label) OVER () s FROM wide) s;
SELECT round(sum(s)::numeric, 3) FROM (SELECT cluster.silhouette(x, label) OVER () s FROM wide) s;
