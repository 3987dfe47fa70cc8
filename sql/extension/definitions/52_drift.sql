
-- docs/monitoring.md defines the columns.

CREATE OR REPLACE FUNCTION cluster.drift(
    source text, model cluster.model,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (feature text, psi float8, mean_shift float8, unseen_share float8, missing_share float8,
                   training_missing_share float8, summary text)
    AS 'MODULE_PATHNAME', 'pgc_drift' LANGUAGE c STABLE ROWS 20;
COMMENT ON FUNCTION cluster.drift(text, cluster.model, text[], text, text[], text)
    IS 'how each feature of a source differs from the rows that a model was fitted on';
