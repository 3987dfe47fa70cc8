-- 20,000 made-up customers of five kinds, the same on every run.

CREATE TABLE customers (
  id bigint PRIMARY KEY,
  country text NOT NULL,
  recency integer NOT NULL,      -- days since the last order
  frequency integer NOT NULL,    -- orders in the last two years
  spend numeric(10, 2) NOT NULL  -- their total
);

DO $$ BEGIN PERFORM setseed(0.42); END $$;

-- A log-normal draw around a median, by the Box-Muller transform.
CREATE FUNCTION pg_temp.around(median float8, spread float8) RETURNS float8 LANGUAGE sql VOLATILE
RETURN median * exp(spread * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()));

WITH kinds(customers, recency, frequency, order_value) AS (
  VALUES (1600,   8, 42, 110),  -- the best
         (5200,  24, 15,  55),  -- regulars
         (4400,  20,  2,  45),  -- newcomers
         (3000, 190, 13,  80),  -- once good, drifting away
         (5800, 380,  2,  35)   -- gone
), drawn AS MATERIALIZED (
  SELECT random() AS arrival,
         (ARRAY['US', 'US', 'US', 'DE', 'DE', 'GB', 'GB', 'FR', 'JP', 'BR'])[1 + floor(10 * random())::integer] AS country,
         least(ceil(pg_temp.around(recency, 0.35)), 730) AS recency,
         ceil(pg_temp.around(frequency, 0.3)) AS frequency,
         pg_temp.around(order_value, 0.25) AS order_value
  FROM kinds, generate_series(1, customers)
)
INSERT INTO customers
SELECT row_number() OVER (ORDER BY arrival), country, recency, frequency, frequency * order_value
FROM drawn;

ANALYZE customers;
