
CREATE OR REPLACE FUNCTION cluster.kmedoids(
    k integer DEFAULT NULL, metric text DEFAULT NULL,
    seed bigint DEFAULT 0, restarts integer DEFAULT NULL, max_iterations integer DEFAULT NULL,
    tolerance float8 DEFAULT NULL, start float8[] DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.kmedoids IS 'k-medoids: each row belongs to the nearest of k medoids, under any metric';
