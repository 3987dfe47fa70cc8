
CREATE OR REPLACE FUNCTION cluster.predict(model cluster.model, features anyelement) RETURNS integer
    AS 'MODULE_PATHNAME', 'pgc_predict' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.predict IS 'the cluster of a new row';

CREATE OR REPLACE FUNCTION cluster.distance(model cluster.model, features anyelement) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.distance IS 'the distance from a row to its cluster, in the scaled space';

CREATE OR REPLACE FUNCTION cluster.memberships(model cluster.model, features anyelement) RETURNS float8[]
    AS 'MODULE_PATHNAME', 'pgc_memberships' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.memberships IS 'a row''s membership in each cluster of a soft model';

CREATE OR REPLACE FUNCTION cluster.strength(model cluster.model, features anyelement) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_strength' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.strength IS 'how firmly a row belongs to its cluster, from 0 to 1';

CREATE OR REPLACE FUNCTION cluster.outlier_score(model cluster.model, features anyelement) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_outlier_score' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.outlier_score IS 'how unusual a row is, from 0 to 1';

CREATE OR REPLACE FUNCTION cluster.info(
    model cluster.model,
    OUT method text, OUT k integer, OUT rows bigint, OUT skipped bigint, OUT iterations integer,
    OUT converged boolean, OUT objective float8, OUT scale text, OUT features text[], OUT options cluster.method,
    OUT metric text, OUT path text,
    -- These are filled by name from the method-specific fit statistics.
    OUT passes integer, OUT chosen text, OUT eps float8, OUT height float8, OUT noise float8,
    OUT log_likelihood float8, OUT bic float8, OUT aic float8, OUT floored text[],
    OUT divisive_coefficient float8, OUT cophenetic_correlation float8,
    OUT min_cluster_size float8, OUT min_points float8, OUT decisions text[],
    OUT approximate boolean, OUT modularity float8, OUT eigenvalues float8[],
    OUT reduction text, OUT dimensions integer)
    AS 'MODULE_PATHNAME', 'pgc_info' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.info IS 'the options and fit statistics of a model';

-- The columns after `center` are method-specific, and filled by name from the cluster's statistics.
CREATE OR REPLACE FUNCTION cluster.clusters(model cluster.model)
    RETURNS TABLE (cluster integer, name text, size float8, center float8[],
                   prior float8, covariance float8[], eta float8, isolation float8, p_value float8)
    AS 'MODULE_PATHNAME', 'pgc_clusters' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 10;
COMMENT ON FUNCTION cluster.clusters IS 'a row for each cluster of a model';

-- STABLE because `display` follows DateStyle and TimeZone.
CREATE OR REPLACE FUNCTION cluster.centers(model cluster.model)
    RETURNS TABLE (cluster integer, feature text, value float8, stddev float8, display text, share float8,
                   statistic text)
    AS 'MODULE_PATHNAME', 'pgc_centers' LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION cluster.centers IS 'a row for each cluster and feature of a model, in the data''s units';
