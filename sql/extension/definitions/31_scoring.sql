
-- docs/scores.md and docs/scoring-in-sql.md describe these.

CREATE OR REPLACE FUNCTION cluster.distances(model cluster.model, features anyelement) RETURNS float8[]
    AS 'MODULE_PATHNAME', 'pgc_distances' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10
    SUPPORT cluster.volatility_support;
COMMENT ON FUNCTION cluster.distances IS 'the distance from a row to each cluster, indexed by cluster number';

-- STABLE, because it calls the output functions of the features.
CREATE OR REPLACE FUNCTION cluster.contributions(model cluster.model, features anyelement)
    RETURNS TABLE (feature text, value text, cluster integer, runner_up integer, contribution float8,
                   switch_value text, switch_cluster integer)
    AS 'MODULE_PATHNAME', 'pgc_contributions' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100 ROWS 10;
COMMENT ON FUNCTION cluster.contributions
    IS 'how each feature of a row favors its cluster, and the value at which the row would change cluster';

CREATE OR REPLACE FUNCTION cluster.to_sql(model cluster.model, features text[] DEFAULT NULL, subquery boolean DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_to_sql' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION cluster.to_sql IS 'an SQL expression that gives the result of cluster.predict without the extension';
