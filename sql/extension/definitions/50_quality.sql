
-- Cluster validity indices and selection of k. docs/evaluation.md defines the columns.

CREATE OR REPLACE FUNCTION cluster.quality_final(internal) RETURNS cluster.quality_result
    AS 'MODULE_PATHNAME', 'pgc_quality_final' LANGUAGE c IMMUTABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION cluster.quality_final IS 'evaluates the rows that cluster.quality accumulated';

CREATE OR REPLACE FUNCTION cluster.quality_step(internal, anyelement, anycompatible) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_quality_step' LANGUAGE c IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE AGGREGATE cluster.quality(features anyelement, label anycompatible) (
    SFUNC = cluster.quality_step, STYPE = internal, FINALFUNC = cluster.quality_final, PARALLEL = RESTRICTED
);
CREATE OR REPLACE FUNCTION cluster.silhouette(features anyelement, label anycompatible)
    RETURNS float8 AS 'MODULE_PATHNAME', 'pgc_silhouette' LANGUAGE c WINDOW IMMUTABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION cluster.quality_step(internal, anyelement, anycompatible)
    IS 'accumulates a row for cluster.quality';
COMMENT ON AGGREGATE cluster.quality(anyelement, anycompatible)
    IS 'validity indices of a labeling in unscaled Euclidean distance';
COMMENT ON FUNCTION cluster.silhouette(anyelement, anycompatible)
    IS 'a row''s silhouette under a labeling in unscaled Euclidean distance';

CREATE OR REPLACE FUNCTION cluster.quality_step(internal, anyelement, anycompatible, cluster.method) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_quality_step' LANGUAGE c IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE AGGREGATE cluster.quality(features anyelement, label anycompatible, method cluster.method) (
    SFUNC = cluster.quality_step, STYPE = internal, FINALFUNC = cluster.quality_final, PARALLEL = RESTRICTED
);
CREATE OR REPLACE FUNCTION cluster.silhouette(features anyelement, label anycompatible, method cluster.method)
    RETURNS float8 AS 'MODULE_PATHNAME', 'pgc_silhouette' LANGUAGE c WINDOW IMMUTABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION cluster.quality_step(internal, anyelement, anycompatible, cluster.method)
    IS 'accumulates a row for cluster.quality';
COMMENT ON AGGREGATE cluster.quality(anyelement, anycompatible, cluster.method)
    IS 'validity indices of a labeling in the scale and metric of a method or model';
COMMENT ON FUNCTION cluster.silhouette(anyelement, anycompatible, cluster.method)
    IS 'a row''s silhouette under a labeling in the scale and metric of a method or model';

CREATE OR REPLACE FUNCTION cluster.quality_step(internal, anyelement, anycompatible, cluster.method, float8) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_quality_step' LANGUAGE c IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE AGGREGATE cluster.quality(features anyelement, label anycompatible, method cluster.method, weight float8) (
    SFUNC = cluster.quality_step, STYPE = internal, FINALFUNC = cluster.quality_final, PARALLEL = RESTRICTED
);
CREATE OR REPLACE FUNCTION cluster.silhouette(features anyelement, label anycompatible, method cluster.method, weight float8)
    RETURNS float8 AS 'MODULE_PATHNAME', 'pgc_silhouette' LANGUAGE c WINDOW IMMUTABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION cluster.quality_step(internal, anyelement, anycompatible, cluster.method, float8)
    IS 'accumulates a row for cluster.quality';
COMMENT ON AGGREGATE cluster.quality(anyelement, anycompatible, cluster.method, float8)
    IS 'validity indices of a labeling of weighted rows';
COMMENT ON FUNCTION cluster.silhouette(anyelement, anycompatible, cluster.method, float8)
    IS 'a row''s silhouette under a labeling of weighted rows';

CREATE OR REPLACE FUNCTION cluster.agreement_step(internal, anyelement, anycompatible) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_agreement_step' LANGUAGE c IMMUTABLE PARALLEL RESTRICTED;
CREATE OR REPLACE FUNCTION cluster.agreement_final(internal) RETURNS cluster.agreement_result
    AS 'MODULE_PATHNAME', 'pgc_agreement_final' LANGUAGE c IMMUTABLE STRICT PARALLEL RESTRICTED;
CREATE OR REPLACE AGGREGATE cluster.agreement(label_a anyelement, label_b anycompatible) (
    SFUNC = cluster.agreement_step, STYPE = internal, FINALFUNC = cluster.agreement_final, PARALLEL = RESTRICTED
);
COMMENT ON FUNCTION cluster.agreement_step IS 'counts a row for cluster.agreement';
COMMENT ON FUNCTION cluster.agreement_final IS 'compares the labelings that cluster.agreement counted';
COMMENT ON AGGREGATE cluster.agreement(anyelement, anycompatible)
    IS 'the adjusted Rand index and normalized mutual information of two labelings';

CREATE OR REPLACE FUNCTION cluster.center_distances(model cluster.model)
    RETURNS TABLE (cluster integer, other integer, distance float8)
    AS 'MODULE_PATHNAME', 'pgc_center_distances' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION cluster.center_distances IS 'the distance between each pair of centers, in the scaled space';

CREATE OR REPLACE FUNCTION cluster.silhouettes(
    source text, model cluster.model,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    key_type bigint DEFAULT NULL)
    RETURNS TABLE (id bigint, cluster integer, silhouette float8, neighbor integer,
                   mean_within float8, mean_to_neighbor float8)
    AS 'MODULE_PATHNAME', 'pgc_silhouettes' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;
COMMENT ON FUNCTION cluster.silhouettes(text, cluster.model, text[], text, text[], text, bigint)
    IS 'the silhouette of each row, with an integer key';

CREATE OR REPLACE FUNCTION cluster.silhouettes(
    source text, model cluster.model, key_type text,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (id text, cluster integer, silhouette float8, neighbor integer,
                   mean_within float8, mean_to_neighbor float8)
    AS 'MODULE_PATHNAME', 'pgc_silhouettes' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;
COMMENT ON FUNCTION cluster.silhouettes(text, cluster.model, text, text[], text, text[], text)
    IS 'the silhouette of each row, with a text key';

CREATE OR REPLACE FUNCTION cluster.silhouettes(
    source text, model cluster.model, key_type uuid,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (id uuid, cluster integer, silhouette float8, neighbor integer,
                   mean_within float8, mean_to_neighbor float8)
    AS 'MODULE_PATHNAME', 'pgc_silhouettes' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;
COMMENT ON FUNCTION cluster.silhouettes(text, cluster.model, uuid, text[], text, text[], text)
    IS 'the silhouette of each row, with a uuid key';

CREATE OR REPLACE FUNCTION cluster.choose_k(
    source text, method cluster.method, ks integer[] DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL)
    RETURNS TABLE (k integer, objective float8, silhouette float8, bic float8, stability float8, separated boolean,
                   elbow boolean, best boolean, verdict text, sample bigint, reason text)
    AS 'MODULE_PATHNAME', 'pgc_choose_k' LANGUAGE c STABLE ROWS 25;
COMMENT ON FUNCTION cluster.choose_k
    IS 'a row for each number of clusters, with the best marked';
