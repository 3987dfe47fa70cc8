
-- Both types are stored uncompressed, so that a function can recognize a value from its first bytes.

CREATE TYPE cluster.method;

CREATE FUNCTION cluster.method_in(cstring) RETURNS cluster.method
    AS 'MODULE_PATHNAME', 'pgc_method_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION cluster.method_out(cluster.method) RETURNS cstring
    AS 'MODULE_PATHNAME', 'pgc_stored_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION cluster.method_recv(internal) RETURNS cluster.method
    AS 'MODULE_PATHNAME', 'pgc_method_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION cluster.method_send(cluster.method) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_stored_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE cluster.method (
    INPUT = cluster.method_in, OUTPUT = cluster.method_out,
    RECEIVE = cluster.method_recv, SEND = cluster.method_send,
    STORAGE = external
);

CREATE TYPE cluster.model;

CREATE FUNCTION cluster.model_in(cstring) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_model_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION cluster.model_out(cluster.model) RETURNS cstring
    AS 'MODULE_PATHNAME', 'pgc_stored_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION cluster.model_recv(internal) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_model_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION cluster.model_send(cluster.model) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_stored_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE cluster.model (
    INPUT = cluster.model_in, OUTPUT = cluster.model_out,
    RECEIVE = cluster.model_recv, SEND = cluster.model_send,
    STORAGE = external
);

CREATE CAST (cluster.model AS cluster.method) WITHOUT FUNCTION AS IMPLICIT;

COMMENT ON TYPE cluster.method IS 'how to cluster: an algorithm and its options';
COMMENT ON TYPE cluster.model IS 'what a clustering learned';
COMMENT ON FUNCTION cluster.method_in IS 'text input';
COMMENT ON FUNCTION cluster.method_out IS 'text output';
COMMENT ON FUNCTION cluster.method_recv IS 'binary input';
COMMENT ON FUNCTION cluster.method_send IS 'binary output';
COMMENT ON FUNCTION cluster.model_in IS 'text input';
COMMENT ON FUNCTION cluster.model_out IS 'text output';
COMMENT ON FUNCTION cluster.model_recv IS 'binary input';
COMMENT ON FUNCTION cluster.model_send IS 'binary output';
COMMENT ON CAST (cluster.model AS cluster.method) IS 'lets assign, label and assignment apply a model';
