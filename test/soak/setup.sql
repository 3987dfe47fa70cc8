CREATE TABLE points AS
SELECT id::bigint, id % 5 + random() AS a, (id % 3 + random())::numeric(8, 4) AS b, 'kind ' || id % 4 AS c, id % 50 AS g
FROM generate_series(1, 40000) AS id;
CREATE TABLE few AS SELECT * FROM points WHERE id <= 1500;
ANALYZE;

CREATE TABLE statements (statement text);
CREATE TABLE attempts (at timestamptz, client text, pid integer, outcome text, private_kb integer);

-- Runs a random statement, at times under a budget that is too small. Any other error than these ends the client.
CREATE FUNCTION attempt() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    work text;
    outcome text := 'done';
BEGIN
    BEGIN
        SELECT statement INTO work FROM statements ORDER BY random() LIMIT 1;
        IF random() < 0.25 THEN
            PERFORM set_config('cluster.max_memory', (1024 + (random() * 6000)::integer)::text, true);
        END IF;
        EXECUTE replace(work, 'TARGET', 'segments_' || pg_backend_pid());
    EXCEPTION
        WHEN query_canceled THEN outcome := 'canceled';
        WHEN out_of_memory THEN outcome := CASE WHEN SQLERRM ~ 'cluster\.max' THEN 'over budget' ELSE 'no memory' END;
    END;
    INSERT INTO attempts VALUES (
        clock_timestamp(), current_setting('application_name'), pg_backend_pid(), outcome,
        substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s+(\d+)')::integer);
END
$$;
