
CREATE OR REPLACE FUNCTION cluster.agglomerative(
    k integer DEFAULT NULL, height float8 DEFAULT NULL, linkage text DEFAULT NULL, beta float8 DEFAULT -0.25,
    metric text DEFAULT NULL, cophenetic boolean DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL,
    gini_threshold float8 DEFAULT 0.3, neighbor_search text DEFAULT NULL, missing_distance float8 DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.agglomerative IS 'hierarchical clustering that repeatedly merges the two closest clusters';

CREATE OR REPLACE FUNCTION cluster.divisive(
    k integer DEFAULT NULL, height float8 DEFAULT NULL, strategy text DEFAULT 'diana',
    metric text DEFAULT NULL, cophenetic boolean DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.divisive
    IS 'hierarchical clustering that repeatedly splits a cluster, by DIANA, by bisecting k-means or on one feature';

CREATE OR REPLACE FUNCTION cluster.cut(model cluster.model, k integer DEFAULT NULL, height float8 DEFAULT NULL)
    RETURNS cluster.model AS 'MODULE_PATHNAME', 'pgc_cut' LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION cluster.cut IS 'a hierarchical model cut into another number of clusters, or at another height';

CREATE OR REPLACE FUNCTION cluster.merges(
    source text, method cluster.method,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    key_type bigint DEFAULT NULL, nodes text DEFAULT NULL)
    RETURNS TABLE (step integer, height float8, size float8,
                   left_id bigint, left_step integer, right_id bigint, right_step integer)
    AS 'MODULE_PATHNAME', 'pgc_merges' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;

CREATE OR REPLACE FUNCTION cluster.merges(
    source text, method cluster.method, key_type text,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL)
    RETURNS TABLE (step integer, height float8, size float8,
                   left_id text, left_step integer, right_id text, right_step integer)
    AS 'MODULE_PATHNAME', 'pgc_merges' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;

CREATE OR REPLACE FUNCTION cluster.merges(
    source text, method cluster.method, key_type uuid,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL)
    RETURNS TABLE (step integer, height float8, size float8,
                   left_id uuid, left_step integer, right_id uuid, right_step integer)
    AS 'MODULE_PATHNAME', 'pgc_merges' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;

COMMENT ON FUNCTION cluster.merges(text, cluster.method, text[], text, text[], text, bigint, text)
    IS 'the complete tree of a table or query with an integer key, a row per merge';
COMMENT ON FUNCTION cluster.merges(text, cluster.method, text, text[], text, text[], text, text)
    IS 'the complete tree of a table or query, a row per merge, with keys as text';
COMMENT ON FUNCTION cluster.merges(text, cluster.method, uuid, text[], text, text[], text, text)
    IS 'the complete tree of a table or query with a uuid key, a row per merge';
