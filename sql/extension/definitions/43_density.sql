
CREATE OR REPLACE FUNCTION cluster.dbscan(
    eps float8 DEFAULT NULL, min_points integer DEFAULT NULL, metric text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.dbscan
    IS 'DBSCAN: clusters of any shape, made of rows that have min_points rows within eps; noise is cluster 0';

CREATE OR REPLACE FUNCTION cluster.hdbscan(
    min_cluster_size integer DEFAULT NULL, min_points integer DEFAULT NULL, metric text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL,
    allow_single_cluster boolean DEFAULT false, selection text DEFAULT 'eom', selection_epsilon float8 DEFAULT NULL,
    max_cluster_size integer DEFAULT NULL, assign_noise boolean DEFAULT false, neighbor_search text DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.hdbscan
    IS 'HDBSCAN: clusters of any shape and of different densities; noise is cluster 0';

CREATE OR REPLACE FUNCTION cluster.connected_components(
    eps float8 DEFAULT NULL, metric text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.connected_components
    IS 'groups of rows that are linked by distances of at most eps, or by a table of pairs';

CREATE OR REPLACE FUNCTION cluster.k_distances(
    source text, method cluster.method DEFAULT cluster.dbscan(),
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL)
    RETURNS TABLE (rank bigint, distance float8, share float8, is_knee boolean)
    AS 'MODULE_PATHNAME', 'pgc_k_distances' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;
COMMENT ON FUNCTION cluster.k_distances
    IS 'for each row, in ascending order, the smallest eps that makes it a core row';
