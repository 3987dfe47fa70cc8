
CREATE OR REPLACE FUNCTION cluster.auto(
    k integer DEFAULT NULL, metric text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.auto IS 'the method that the data supports best, and its k if that is omitted';

CREATE OR REPLACE FUNCTION cluster.choose_method(
    source text, k integer DEFAULT NULL, method cluster.method DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (method text, variant text, k integer, best boolean, score float8, separation float8, cut float8,
                   modularity float8, verdict text, reason text, options cluster.method)
    AS 'MODULE_PATHNAME', 'pgc_choose_method' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION cluster.choose_method IS 'a row for each candidate of cluster.auto, with the best first';
