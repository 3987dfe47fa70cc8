-- The casts have functions because the server's conversion through text is neither cancelable nor memory-limited.

CREATE OR REPLACE FUNCTION cluster.model_to_json(cluster.model) RETURNS json
    AS 'MODULE_PATHNAME', 'pgc_stored_to_json' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.model_to_json IS 'the cast from cluster.model to json';
DROP CAST IF EXISTS (cluster.model AS json);
CREATE CAST (cluster.model AS json) WITH FUNCTION cluster.model_to_json(cluster.model);
COMMENT ON CAST (cluster.model AS json) IS 'a model as JSON';

CREATE OR REPLACE FUNCTION cluster.model_to_jsonb(cluster.model) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'pgc_stored_to_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.model_to_jsonb IS 'the cast from cluster.model to jsonb';
DROP CAST IF EXISTS (cluster.model AS jsonb);
CREATE CAST (cluster.model AS jsonb) WITH FUNCTION cluster.model_to_jsonb(cluster.model);
COMMENT ON CAST (cluster.model AS jsonb) IS 'a model as JSON';

CREATE OR REPLACE FUNCTION cluster.model_from_json(json) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_model_from_json' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.model_from_json IS 'the cast from json to cluster.model';
DROP CAST IF EXISTS (json AS cluster.model);
CREATE CAST (json AS cluster.model) WITH FUNCTION cluster.model_from_json(json);
COMMENT ON CAST (json AS cluster.model) IS 'a model from its JSON';

CREATE OR REPLACE FUNCTION cluster.model_from_jsonb(jsonb) RETURNS cluster.model
    AS 'MODULE_PATHNAME', 'pgc_model_from_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.model_from_jsonb IS 'the cast from jsonb to cluster.model';
DROP CAST IF EXISTS (jsonb AS cluster.model);
CREATE CAST (jsonb AS cluster.model) WITH FUNCTION cluster.model_from_jsonb(jsonb);
COMMENT ON CAST (jsonb AS cluster.model) IS 'a model from its JSON';

CREATE OR REPLACE FUNCTION cluster.method_to_jsonb(cluster.method) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'pgc_stored_to_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.method_to_jsonb IS 'the cast from cluster.method to jsonb';
DROP CAST IF EXISTS (cluster.method AS jsonb);
CREATE CAST (cluster.method AS jsonb) WITH FUNCTION cluster.method_to_jsonb(cluster.method);
COMMENT ON CAST (cluster.method AS jsonb) IS 'a method as JSON';

CREATE OR REPLACE FUNCTION cluster.method_from_jsonb(jsonb) RETURNS cluster.method
    AS 'MODULE_PATHNAME', 'pgc_method_from_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION cluster.method_from_jsonb IS 'the cast from jsonb to cluster.method';
DROP CAST IF EXISTS (jsonb AS cluster.method);
CREATE CAST (jsonb AS cluster.method) WITH FUNCTION cluster.method_from_jsonb(jsonb);
COMMENT ON CAST (jsonb AS cluster.method) IS 'a method from its JSON';
