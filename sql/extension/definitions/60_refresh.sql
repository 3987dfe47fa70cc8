
CREATE OR REPLACE FUNCTION cluster.rename(model cluster.model, cluster integer, name text) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_rename' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.rename IS 'a copy of a model in which one cluster has this name';

CREATE OR REPLACE FUNCTION cluster.compare(old_model cluster.model, new_model cluster.model)
    RETURNS TABLE (cluster integer, name text, status text, old_size float8, new_size float8,
                   drift float8, feature text)
    AS 'MODULE_PATHNAME', 'pgc_compare' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 10;
COMMENT ON FUNCTION cluster.compare IS 'the status, size and drift of each cluster between two models';

-- A function, because CALL takes no subquery as an argument. The second form is for key => ARRAY['a', 'b'].
-- A NULL argument means the value that the target remembers.

CREATE OR REPLACE FUNCTION cluster.refresh(
    target text, source text, method cluster.method DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL,
    group_by text[] DEFAULT NULL, weight text DEFAULT NULL,
    refit boolean DEFAULT true, keep_runs integer DEFAULT NULL, max_loss float8 DEFAULT NULL,
    max_moved float8 DEFAULT NULL, dry_run boolean DEFAULT false, history boolean DEFAULT NULL,
    nodes text DEFAULT NULL, must_link text DEFAULT NULL, seed_labels text DEFAULT NULL)
    RETURNS TABLE (run bigint, started_at timestamptz, duration interval, rows bigint, rows_skipped bigint,
                   rows_moved bigint, rows_added bigint, rows_removed bigint, refitted boolean, quality float8,
                   model cluster.model, reason text, would_stop boolean)
    AS 'MODULE_PATHNAME', 'pgc_refresh' LANGUAGE c VOLATILE ROWS 1;

CREATE OR REPLACE FUNCTION cluster.refresh(
    target text, source text, method cluster.method, key text[],
    features text[] DEFAULT NULL, exclude text[] DEFAULT NULL,
    group_by text[] DEFAULT NULL, weight text DEFAULT NULL,
    refit boolean DEFAULT true, keep_runs integer DEFAULT NULL, max_loss float8 DEFAULT NULL,
    max_moved float8 DEFAULT NULL, dry_run boolean DEFAULT false, history boolean DEFAULT NULL,
    nodes text DEFAULT NULL, must_link text DEFAULT NULL, seed_labels text DEFAULT NULL)
    RETURNS TABLE (run bigint, started_at timestamptz, duration interval, rows bigint, rows_skipped bigint,
                   rows_moved bigint, rows_added bigint, rows_removed bigint, refitted boolean, quality float8,
                   model cluster.model, reason text, would_stop boolean)
    AS 'MODULE_PATHNAME', 'pgc_refresh' LANGUAGE c VOLATILE ROWS 1;

COMMENT ON FUNCTION cluster.refresh(text, text, cluster.method, text[], text, text[], text[], text, boolean, integer, float8,
                                    float8, boolean, boolean, text, text, text)
    IS 'updates a table of cluster assignments, keeping cluster numbers and names';
COMMENT ON FUNCTION cluster.refresh(text, text, cluster.method, text[], text[], text[], text[], text, boolean, integer, float8,
                                    float8, boolean, boolean, text, text, text)
    IS 'updates a table of cluster assignments, for a source whose key has several columns';

CREATE OR REPLACE FUNCTION cluster.moves(target text)
    RETURNS TABLE (from_cluster integer, to_cluster integer, rows bigint, change text, group_key jsonb)
    AS 'MODULE_PATHNAME', 'pgc_moves' LANGUAGE c STABLE STRICT ROWS 100;
COMMENT ON FUNCTION cluster.moves(text)
    IS 'the number of rows that the last refresh of a target moved between each pair of clusters';

CREATE OR REPLACE FUNCTION cluster.moves(target text, from_run bigint, to_run bigint)
    RETURNS TABLE (from_cluster integer, to_cluster integer, rows bigint, change text, group_key jsonb)
    AS 'MODULE_PATHNAME', 'pgc_moves' LANGUAGE c STABLE STRICT ROWS 100;
COMMENT ON FUNCTION cluster.moves(text, bigint, bigint) IS 'the number of rows that changed cluster between two runs';
