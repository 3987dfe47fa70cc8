
-- Functions that take features of any type name this as their SUPPORT.
CREATE OR REPLACE FUNCTION cluster.volatility_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_volatility_support' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION cluster.volatility_support
    IS 'planner support: makes a call on an enum or money STABLE instead of IMMUTABLE';

CREATE OR REPLACE FUNCTION cluster.stable_identity(anyelement) RETURNS anyelement
    AS 'MODULE_PATHNAME', 'pgc_stable_identity' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.stable_identity IS 'returns its argument; cluster.volatility_support inserts it';
