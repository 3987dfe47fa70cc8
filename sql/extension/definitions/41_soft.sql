
CREATE OR REPLACE FUNCTION cluster.fcm(
    k integer DEFAULT NULL, fuzziness float8 DEFAULT 2, metric text DEFAULT NULL,
    seed bigint DEFAULT 0, restarts integer DEFAULT NULL, max_iterations integer DEFAULT NULL,
    tolerance float8 DEFAULT NULL, start float8[] DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.fcm IS 'fuzzy c-means: each row has a membership in each of k spherical clusters';

CREATE OR REPLACE FUNCTION cluster.pcm(
    k integer DEFAULT NULL, fuzziness float8 DEFAULT 2, eta float8[] DEFAULT NULL, adapt_eta boolean DEFAULT false,
    metric text DEFAULT NULL,
    seed bigint DEFAULT 0, restarts integer DEFAULT NULL, max_iterations integer DEFAULT NULL,
    tolerance float8 DEFAULT NULL, start float8[] DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    p float8 DEFAULT NULL, covariance float8[] DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.pcm IS 'possibilistic c-means: each row has a typicality for each of k spherical clusters';

CREATE OR REPLACE FUNCTION cluster.gustafson_kessel(
    k integer DEFAULT NULL, fuzziness float8 DEFAULT 2, volumes float8[] DEFAULT NULL,
    seed bigint DEFAULT 0, restarts integer DEFAULT NULL, max_iterations integer DEFAULT NULL,
    tolerance float8 DEFAULT NULL, start float8[] DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.gustafson_kessel IS 'Gustafson-Kessel: ellipsoidal fuzzy clusters of fixed volume';

CREATE OR REPLACE FUNCTION cluster.gath_geva(
    k integer DEFAULT NULL, fuzziness float8 DEFAULT 2,
    seed bigint DEFAULT 0, restarts integer DEFAULT NULL, max_iterations integer DEFAULT NULL,
    tolerance float8 DEFAULT NULL, start float8[] DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.gath_geva IS 'Gath-Geva: ellipsoidal fuzzy clusters of any volume and prior';

CREATE OR REPLACE FUNCTION cluster.em(
    k integer DEFAULT NULL, covariance text DEFAULT 'full', distributions jsonb DEFAULT NULL,
    seed bigint DEFAULT 0, restarts integer DEFAULT NULL, max_iterations integer DEFAULT NULL,
    tolerance float8 DEFAULT NULL, start float8[] DEFAULT NULL,
    scale text DEFAULT 'auto', transform text DEFAULT 'none', missing text DEFAULT 'auto',
    feature_weights jsonb DEFAULT NULL, categorical text[] DEFAULT NULL, previous cluster.model DEFAULT NULL,
    feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL,
    reduction text DEFAULT 'auto', dimensions integer DEFAULT NULL)
    RETURNS cluster.method AS 'MODULE_PATHNAME', 'pgc_make_method' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.em IS 'a mixture of k distributions, fitted by expectation-maximization';

CREATE OR REPLACE FUNCTION cluster.log_density(model cluster.model, features anyelement) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_log_density' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.log_density IS 'the logarithm of a mixture''s density at a row, in the data''s units';
