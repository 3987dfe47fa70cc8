
-- The rows and words that describe a cluster. docs/topics.md defines the columns.

CREATE OR REPLACE FUNCTION cluster.exemplars(
    source text, model cluster.model, n integer DEFAULT 5,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    key_type bigint DEFAULT NULL)
    RETURNS TABLE (cluster integer, rank integer, id bigint, distance float8)
    AS 'MODULE_PATHNAME', 'pgc_exemplars' LANGUAGE c STABLE ROWS 50;
COMMENT ON FUNCTION cluster.exemplars(text, cluster.model, integer, text[], text, text[], text, bigint)
    IS 'the rows nearest to the center of each cluster, with an integer key';

CREATE OR REPLACE FUNCTION cluster.exemplars(
    source text, model cluster.model, key_type text, n integer DEFAULT 5,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (cluster integer, rank integer, id text, distance float8)
    AS 'MODULE_PATHNAME', 'pgc_exemplars' LANGUAGE c STABLE ROWS 50;
COMMENT ON FUNCTION cluster.exemplars(text, cluster.model, text, integer, text[], text, text[], text)
    IS 'the rows nearest to the center of each cluster, with a text key';

CREATE OR REPLACE FUNCTION cluster.exemplars(
    source text, model cluster.model, key_type uuid, n integer DEFAULT 5,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (cluster integer, rank integer, id uuid, distance float8)
    AS 'MODULE_PATHNAME', 'pgc_exemplars' LANGUAGE c STABLE ROWS 50;
COMMENT ON FUNCTION cluster.exemplars(text, cluster.model, uuid, integer, text[], text, text[], text)
    IS 'the rows nearest to the center of each cluster, with a uuid key';

CREATE OR REPLACE FUNCTION cluster.keywords(
    source text, model cluster.model, text text, n integer DEFAULT 10, configuration regconfig DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (cluster integer, rank integer, term text, score float8)
    AS 'MODULE_PATHNAME', 'pgc_keywords' LANGUAGE c STABLE ROWS 100;
COMMENT ON FUNCTION cluster.keywords(text, cluster.model, text, integer, regconfig, text[], text, text[], text)
    IS 'the words of a text column that distinguish each cluster';
