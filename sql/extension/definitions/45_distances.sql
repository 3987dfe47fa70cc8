
CREATE OR REPLACE FUNCTION cluster.measure_pair(anyelement, anyelement, cluster.method) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_measure_pair' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.measure_pair IS 'implements cluster.distance_between';

-- The planner inlines this. The constructor checks the metric's options, once if they are constants.
CREATE OR REPLACE FUNCTION cluster.distance_between(
    a anycompatible, b anycompatible, metric text DEFAULT NULL, p float8 DEFAULT NULL,
    covariance float8[] DEFAULT NULL, feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL)
    RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS 'SELECT cluster.measure_pair(a, b, cluster.kmedoids(
            1, metric, p => p, covariance => covariance, feature_weights => feature_weights, categorical => categorical,
            feature_types => feature_types, missing => ''skip''))';
COMMENT ON FUNCTION cluster.distance_between IS 'the unscaled distance between two rows';
