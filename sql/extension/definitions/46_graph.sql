
CREATE OR REPLACE FUNCTION cluster.leiden(
    neighbors integer DEFAULT NULL, resolution float8 DEFAULT 1, metric text DEFAULT NULL,
    edge_weight text DEFAULT 'distance', neighbor_search text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.leiden IS 'Leiden: the communities of the nearest-neighbor graph or of a table of edges';

CREATE OR REPLACE FUNCTION cluster.spectral(
    k integer DEFAULT NULL, neighbors integer DEFAULT NULL, metric text DEFAULT NULL,
    edge_weight text DEFAULT 'distance', neighbor_search text DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.spectral IS 'spectral clustering: k clusters of any shape, with few neighbors between them';
