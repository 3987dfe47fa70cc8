
CREATE OR REPLACE FUNCTION cluster.overlapping(
    height float8, overlap integer DEFAULT 1, metric text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.overlapping
    IS 'Jardine and Sibson''s clusters of rows linked within height, any two of which share at most overlap rows';

CREATE OR REPLACE FUNCTION cluster.ling(
    eps float8, min_links integer DEFAULT 2, metric text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.ling
    IS 'Ling''s clusters, in which each row is within eps of min_links others; noise is cluster 0';

CREATE OR REPLACE FUNCTION cluster.q_factor(
    k integer DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.q_factor IS 'Q-factor analysis: groups rows whose profiles across the features correlate';
