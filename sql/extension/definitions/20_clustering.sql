
-- These functions run in the leader of a parallel plan, so that one process allocates memory and sends notices.
-- Those with a source are PARALLEL UNSAFE, which lets the source query use its own parallel plan.

CREATE OR REPLACE FUNCTION cluster.source_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_source_support' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION cluster.source_support IS 'planner support: estimates the row count of a source';

-- key_type has concrete overloads: a polymorphic one takes the wrong type when named arguments come out of order.

CREATE OR REPLACE FUNCTION cluster.assign(
    source text, method cluster.method,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL,
    group_by text[] DEFAULT NULL, weight text DEFAULT NULL, key_type bigint DEFAULT NULL, nodes text DEFAULT NULL,
    must_link text DEFAULT NULL, seed_labels text DEFAULT NULL)
    RETURNS TABLE (id bigint, cluster integer, distance float8, memberships float8[], is_core boolean)
    AS 'MODULE_PATHNAME', 'pgc_assign' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;

CREATE OR REPLACE FUNCTION cluster.assign(
    source text, method cluster.method, key_type text,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL,
    group_by text[] DEFAULT NULL, weight text DEFAULT NULL, nodes text DEFAULT NULL,
    must_link text DEFAULT NULL, seed_labels text DEFAULT NULL)
    RETURNS TABLE (id text, cluster integer, distance float8, memberships float8[], is_core boolean)
    AS 'MODULE_PATHNAME', 'pgc_assign' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;

CREATE OR REPLACE FUNCTION cluster.assign(
    source text, method cluster.method, key_type uuid,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL,
    group_by text[] DEFAULT NULL, weight text DEFAULT NULL, nodes text DEFAULT NULL,
    must_link text DEFAULT NULL, seed_labels text DEFAULT NULL)
    RETURNS TABLE (id uuid, cluster integer, distance float8, memberships float8[], is_core boolean)
    AS 'MODULE_PATHNAME', 'pgc_assign' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;

COMMENT ON FUNCTION cluster.assign(text, cluster.method, text[], text, text[], text[], text, bigint, text, text, text)
    IS 'the cluster of each row of a table or query with an integer key';
COMMENT ON FUNCTION cluster.assign(text, cluster.method, text, text[], text, text[], text[], text, text, text, text)
    IS 'the cluster of each row of a table or query, with its key as text';
COMMENT ON FUNCTION cluster.assign(text, cluster.method, uuid, text[], text, text[], text[], text, text, text, text)
    IS 'the cluster of each row of a table or query with a uuid key';

CREATE OR REPLACE FUNCTION cluster.fit_from(
    source text, method cluster.method,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL, must_link text DEFAULT NULL, seed_labels text DEFAULT NULL)
    RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_fit_from' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.fit_from IS 'a model fitted to a table or query';

CREATE OR REPLACE FUNCTION cluster.fit_step(internal, anyelement, cluster.method) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_fit_step' LANGUAGE c IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE FUNCTION cluster.fit_step(internal, anyelement, cluster.method, float8) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_fit_step' LANGUAGE c IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE FUNCTION cluster.fit_final(internal) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_fit_final' LANGUAGE c IMMUTABLE STRICT PARALLEL RESTRICTED;

-- SSPACE is the per-group state size in PostgreSQL's memory. The rows are stored separately, under cluster.max_memory.
CREATE OR REPLACE AGGREGATE cluster.fit(features anyelement, method cluster.method) (
    SFUNC = cluster.fit_step, STYPE = internal, SSPACE = 64, FINALFUNC = cluster.fit_final,
    PARALLEL = RESTRICTED
);
CREATE OR REPLACE AGGREGATE cluster.fit(features anyelement, method cluster.method, weight float8) (
    SFUNC = cluster.fit_step, STYPE = internal, SSPACE = 64, FINALFUNC = cluster.fit_final,
    PARALLEL = RESTRICTED
);

COMMENT ON FUNCTION cluster.fit_step(internal, anyelement, cluster.method) IS 'accumulates a row for cluster.fit';
COMMENT ON FUNCTION cluster.fit_step(internal, anyelement, cluster.method, float8)
    IS 'accumulates a weighted row for cluster.fit';
COMMENT ON FUNCTION cluster.fit_final IS 'clusters the rows that cluster.fit accumulated';
COMMENT ON AGGREGATE cluster.fit(anyelement, cluster.method) IS 'a model fitted to the rows of a group';
COMMENT ON AGGREGATE cluster.fit(anyelement, cluster.method, float8)
    IS 'a model fitted to the weighted rows of a group';

CREATE OR REPLACE FUNCTION cluster.label(features anyelement, method cluster.method) RETURNS integer
    AS 'MODULE_PATHNAME', 'pgc_label' LANGUAGE c WINDOW IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE FUNCTION cluster.label(features anyelement, method cluster.method, weight float8) RETURNS integer
    AS 'MODULE_PATHNAME', 'pgc_label' LANGUAGE c WINDOW IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE FUNCTION cluster.assignment(features anyelement, method cluster.method) RETURNS cluster.assignment_result
    AS 'MODULE_PATHNAME', 'pgc_assignment' LANGUAGE c WINDOW IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE FUNCTION cluster.assignment(features anyelement, method cluster.method, weight float8)
    RETURNS cluster.assignment_result
    AS 'MODULE_PATHNAME', 'pgc_assignment' LANGUAGE c WINDOW IMMUTABLE PARALLEL RESTRICTED;

COMMENT ON FUNCTION cluster.label(anyelement, cluster.method) IS 'the cluster of a row within its partition';
COMMENT ON FUNCTION cluster.label(anyelement, cluster.method, float8)
    IS 'the cluster of a weighted row within its partition';
COMMENT ON FUNCTION cluster.assignment(anyelement, cluster.method)
    IS 'the cluster of a row within its partition, with its distance, memberships and core flag';
COMMENT ON FUNCTION cluster.assignment(anyelement, cluster.method, float8)
    IS 'the cluster of a weighted row within its partition, with its distance, memberships and core flag';
