
-- One C function implements every constructor: the SQL name is the method, and the argument names are its options.
-- NULL means the default.

CREATE OR REPLACE FUNCTION cluster.kmeans(
    k integer DEFAULT NULL, metric text DEFAULT NULL, init text DEFAULT 'auto', algorithm text DEFAULT 'auto',
    seed bigint DEFAULT 0, restarts integer DEFAULT NULL, max_iterations integer DEFAULT NULL,
    tolerance float8 DEFAULT NULL, start float8[] DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL,
    min_size float8 DEFAULT NULL, max_size float8 DEFAULT NULL, min_share float8 DEFAULT NULL,
    max_share float8 DEFAULT NULL, max_radius float8 DEFAULT NULL, criterion text DEFAULT 'trace_w')
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.kmeans IS 'k-means: each row belongs to the nearest of k centers';
