
-- For a multi-pass fit over a numeric categorical feature. `element` is the array index, from 1 to `width`.
CREATE OR REPLACE FUNCTION cluster.category_code(value anyelement, element integer, width integer) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_category_code' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.category_code
    IS 'the category code of a number: its value, if float8 identifies it uniquely';

CREATE OR REPLACE FUNCTION cluster.category_digits(value anyelement, element integer, width integer) RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_category_digits' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.category_digits IS 'the digits of a number that float8 does not identify uniquely, or NULL';

-- For a multi-pass fit. `rules` has the ordinal levels, or the treatment of missing categories. It is not text,
-- whose collation would keep postgres_fdw from pushing down a call on a number.
CREATE OR REPLACE FUNCTION cluster.feature_code(value anyelement, rules jsonb) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_feature_code' LANGUAGE c IMMUTABLE PARALLEL SAFE
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.feature_code IS 'the rank of an ordinal value, or the code of a category that can be missing';
