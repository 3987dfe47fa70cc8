
-- The functions of a multi-pass fit. Their arguments have concrete types, and the state is bytea, so that
-- postgres_fdw can ship the aggregates and Citus can split them.

CREATE OR REPLACE FUNCTION cluster.number(value anyelement) RETURNS float8
    AS 'MODULE_PATHNAME', 'pgc_number' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.number IS 'the float8 feature value of a scalar; for text, its category code';

CREATE OR REPLACE FUNCTION cluster.numbers(value anyelement, width integer DEFAULT NULL) RETURNS float8[]
    AS 'MODULE_PATHNAME', 'pgc_numbers' LANGUAGE c IMMUTABLE PARALLEL SAFE
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.numbers IS 'the float8 feature values of an array, point or vector';

CREATE OR REPLACE FUNCTION cluster.merge_summaries(bytea, bytea) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_merge_summaries' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE OR REPLACE FUNCTION cluster.overview_row(bytea, float8[], cluster.method) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_overview_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION cluster.overview_row(bytea, float8[], cluster.method, float8, integer) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_overview_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION cluster.overview_row(bytea, float8[], cluster.method, float8, integer, text[]) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_overview_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION cluster.sample_row(bytea, float8[], bytea, float8) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_sample_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION cluster.sample_row(bytea, float8[], bytea, float8, text[]) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_sample_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION cluster.step_row(bytea, float8[], cluster.model) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_step_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION cluster.step_row(bytea, float8[], cluster.model, float8) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_step_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION cluster.binary_step_row(bytea, float8[], bytea, float8) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_binary_step_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;

COMMENT ON FUNCTION cluster.merge_summaries IS 'merges two summaries for an aggregate';
COMMENT ON FUNCTION cluster.overview_row(bytea, float8[], cluster.method) IS 'adds a row for cluster.overview';
COMMENT ON FUNCTION cluster.overview_row(bytea, float8[], cluster.method, float8, integer)
    IS 'adds a weighted row for cluster.overview';
COMMENT ON FUNCTION cluster.overview_row(bytea, float8[], cluster.method, float8, integer, text[])
    IS 'adds a weighted row with its texts for cluster.overview';
COMMENT ON FUNCTION cluster.sample_row(bytea, float8[], bytea, float8) IS 'adds a row for cluster.sample';
COMMENT ON FUNCTION cluster.sample_row(bytea, float8[], bytea, float8, text[])
    IS 'adds a row with its texts for cluster.sample';
COMMENT ON FUNCTION cluster.step_row(bytea, float8[], cluster.model) IS 'adds a row for cluster.step';
COMMENT ON FUNCTION cluster.step_row(bytea, float8[], cluster.model, float8) IS 'adds a weighted row for cluster.step';
COMMENT ON FUNCTION cluster.binary_step_row IS 'adds a row for cluster.binary_step';

CREATE OR REPLACE AGGREGATE cluster.overview(features float8[], method cluster.method) (
    SFUNC = cluster.overview_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
-- postgres_fdw would not ship a call with a constant for `texts`, whose collation comes from no remote column.
CREATE OR REPLACE AGGREGATE cluster.overview(features float8[], method cluster.method, weight float8, sample_rows integer) (
    SFUNC = cluster.overview_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
CREATE OR REPLACE AGGREGATE cluster.overview(
    features float8[], method cluster.method, weight float8, sample_rows integer, texts text[]) (
    SFUNC = cluster.overview_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
CREATE OR REPLACE AGGREGATE cluster.sample(features float8[], plan bytea, weight float8) (
    SFUNC = cluster.sample_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
CREATE OR REPLACE AGGREGATE cluster.sample(features float8[], plan bytea, weight float8, texts text[]) (
    SFUNC = cluster.sample_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
CREATE OR REPLACE AGGREGATE cluster.step(features float8[], model cluster.model) (
    SFUNC = cluster.step_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
CREATE OR REPLACE AGGREGATE cluster.step(features float8[], model cluster.model, weight float8) (
    SFUNC = cluster.step_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
-- postgres_fdw sends each parameter as text, which for a cluster.model means formatting and parsing every number.
CREATE OR REPLACE AGGREGATE cluster.binary_step(features float8[], model bytea, weight float8) (
    SFUNC = cluster.binary_step_row, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);
CREATE OR REPLACE AGGREGATE cluster.merge(summary bytea) (
    SFUNC = cluster.merge_summaries, STYPE = bytea, COMBINEFUNC = cluster.merge_summaries, PARALLEL = SAFE
);

COMMENT ON AGGREGATE cluster.overview(float8[], cluster.method) IS 'statistics of each feature, and a sample of the rows';
COMMENT ON AGGREGATE cluster.overview(float8[], cluster.method, float8, integer)
    IS 'statistics of each feature, and a sample of the weighted rows';
COMMENT ON AGGREGATE cluster.overview(float8[], cluster.method, float8, integer, text[])
    IS 'statistics of each feature, and a sample of the weighted rows with their texts';
COMMENT ON AGGREGATE cluster.sample(float8[], bytea, float8) IS 'an overview whose sample follows a sampling plan';
COMMENT ON AGGREGATE cluster.sample(float8[], bytea, float8, text[])
    IS 'an overview whose sample follows a sampling plan, with the texts of the rows';
COMMENT ON AGGREGATE cluster.step(float8[], cluster.model) IS 'the sufficient statistics for one iteration of a model';
COMMENT ON AGGREGATE cluster.step(float8[], cluster.model, float8)
    IS 'the sufficient statistics for one iteration of a model, over weighted rows';
COMMENT ON AGGREGATE cluster.binary_step(float8[], bytea, float8) IS 'cluster.step for a model in its binary form';
COMMENT ON AGGREGATE cluster.merge(bytea) IS 'the combined summary of several sets of rows';

CREATE OR REPLACE FUNCTION cluster.sampling_plan(overview bytea) RETURNS bytea
    AS 'MODULE_PATHNAME', 'pgc_sampling_plan' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.sampling_plan IS 'a plan for a better sample than that of an overview, or NULL if none is needed';

CREATE OR REPLACE FUNCTION cluster.first_model(overview bytea, method cluster.method) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_first_model' LANGUAGE c IMMUTABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION cluster.first_model IS 'a model fitted to the sample of an overview';

CREATE OR REPLACE FUNCTION cluster.update(model cluster.model, step bytea) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_update' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.update IS 'a model after one iteration';
