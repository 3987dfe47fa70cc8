
-- Cluster profiles, rules, discriminant analysis and plots. docs/explaining.md defines the columns.
-- "label" of profile, rules and report is not an overload, which would capture a model passed as an untyped literal.

CREATE OR REPLACE FUNCTION cluster.profile(
    source text, model cluster.model DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    describe text[] DEFAULT NULL, totals text[] DEFAULT NULL, label text DEFAULT NULL)
    RETURNS TABLE (cluster integer, rank integer, feature text, summary text, difference float8, rows float8,
                   mean float8, stddev float8, q1 float8, median float8, q3 float8,
                   overall_mean float8, overall_stddev float8, overall_q1 float8, overall_median float8,
                   overall_q3 float8, category text, share float8, overall_share float8,
                   shares jsonb, overall_shares jsonb,
                   cluster_name text, is_feature boolean, total float8, total_share float8)
    AS 'MODULE_PATHNAME', 'pgc_profile' LANGUAGE c STABLE ROWS 100;
COMMENT ON FUNCTION cluster.profile
    IS 'each cluster''s feature statistics with the overall ones, largest difference first';

CREATE OR REPLACE FUNCTION cluster.rules(
    source text, model cluster.model DEFAULT NULL, max_features integer DEFAULT 3,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    label text DEFAULT NULL)
    RETURNS TABLE (cluster integer, rule text, "precision" float8, recall float8, rows float8, cluster_name text)
    AS 'MODULE_PATHNAME', 'pgc_rules' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION cluster.rules
    IS 'a short WHERE clause for each cluster';

CREATE OR REPLACE FUNCTION cluster.discriminants(
    source text, model cluster.model,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (function integer, feature text, coefficient float8, standardized float8, correlation float8,
                   constant float8, eigenvalue float8, share float8, wilks_lambda float8, step integer, f float8)
    AS 'MODULE_PATHNAME', 'pgc_discriminants' LANGUAGE c STABLE ROWS 100;
COMMENT ON FUNCTION cluster.discriminants(text, cluster.model, text[], text, text[], text)
    IS 'the canonical discriminant functions for a model''s clusters';

CREATE OR REPLACE FUNCTION cluster.classification_functions(
    source text, model cluster.model,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (cluster integer, feature text, coefficient float8, constant float8)
    AS 'MODULE_PATHNAME', 'pgc_classification_functions' LANGUAGE c STABLE ROWS 100;
COMMENT ON FUNCTION cluster.classification_functions(text, cluster.model, text[], text, text[], text)
    IS 'Fisher''s linear classification function for each of a model''s clusters';

CREATE OR REPLACE FUNCTION cluster.stepwise(
    source text, model cluster.model, f_to_enter float8 DEFAULT 3.84, f_to_remove float8 DEFAULT 2.71,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (step integer, action text, feature text, f float8, wilks_lambda float8)
    AS 'MODULE_PATHNAME', 'pgc_stepwise' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION cluster.stepwise(text, cluster.model, float8, float8, text[], text, text[], text)
    IS 'stepwise selection, by Wilks'' lambda, of the features that separate a model''s clusters';

CREATE OR REPLACE FUNCTION cluster.discriminants(
    source text, label text,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (function integer, feature text, coefficient float8, standardized float8, correlation float8,
                   constant float8, eigenvalue float8, share float8, wilks_lambda float8, step integer, f float8)
    AS 'MODULE_PATHNAME', 'pgc_discriminants' LANGUAGE c STABLE ROWS 100;
COMMENT ON FUNCTION cluster.discriminants(text, text, text[], text, text[], text)
    IS 'the canonical discriminant functions for a column''s values';

CREATE OR REPLACE FUNCTION cluster.classification_functions(
    source text, label text,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (class text, feature text, coefficient float8, constant float8)
    AS 'MODULE_PATHNAME', 'pgc_classification_functions' LANGUAGE c STABLE ROWS 100;
COMMENT ON FUNCTION cluster.classification_functions(text, text, text[], text, text[], text)
    IS 'Fisher''s linear classification function for each of a column''s values';

CREATE OR REPLACE FUNCTION cluster.stepwise(
    source text, label text, f_to_enter float8 DEFAULT 3.84, f_to_remove float8 DEFAULT 2.71,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (step integer, action text, feature text, f float8, wilks_lambda float8)
    AS 'MODULE_PATHNAME', 'pgc_stepwise' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION cluster.stepwise(text, text, float8, float8, text[], text, text[], text)
    IS 'stepwise selection, by Wilks'' lambda, of the features that separate a column''s values';

CREATE OR REPLACE FUNCTION cluster.project(
    source text, model cluster.model, by text DEFAULT 'auto',
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    key_type bigint DEFAULT NULL)
    RETURNS TABLE (id bigint, cluster integer, x float8, y float8)
    AS 'MODULE_PATHNAME', 'pgc_project' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;
COMMENT ON FUNCTION cluster.project(text, cluster.model, text, text[], text, text[], text, bigint)
    IS 'a two-dimensional projection of each row, with an integer key';

CREATE OR REPLACE FUNCTION cluster.project(
    source text, model cluster.model, key_type text, by text DEFAULT 'auto',
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (id text, cluster integer, x float8, y float8)
    AS 'MODULE_PATHNAME', 'pgc_project' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;
COMMENT ON FUNCTION cluster.project(text, cluster.model, text, text, text[], text, text[], text)
    IS 'a two-dimensional projection of each row, with a text key';

CREATE OR REPLACE FUNCTION cluster.project(
    source text, model cluster.model, key_type uuid, by text DEFAULT 'auto',
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS TABLE (id uuid, cluster integer, x float8, y float8)
    AS 'MODULE_PATHNAME', 'pgc_project' LANGUAGE c STABLE ROWS 10000 SUPPORT cluster.source_support;
COMMENT ON FUNCTION cluster.project(text, cluster.model, uuid, text, text[], text, text[], text)
    IS 'a two-dimensional projection of each row, with a uuid key';

CREATE OR REPLACE FUNCTION cluster.plot(
    source text, model cluster.model, by text DEFAULT 'auto', x text DEFAULT NULL, y text DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.plot
    IS 'a scatter plot of the clusters, as SVG';

CREATE OR REPLACE FUNCTION cluster.plot_profile(
    source text, model cluster.model,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot_profile' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.plot_profile
    IS 'a heat map of the clusters'' means, as SVG';

CREATE OR REPLACE FUNCTION cluster.plot_faces(
    source text, model cluster.model,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot_faces' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.plot_faces
    IS 'a Chernoff face for each cluster, with a legend, as SVG';

CREATE OR REPLACE FUNCTION cluster.plot_choose_k(
    source text, method cluster.method, ks integer[] DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot_choose_k' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.plot_choose_k
    IS 'the measures of cluster.choose_k against k, as SVG';

CREATE OR REPLACE FUNCTION cluster.plot_dendrogram(
    source text, method cluster.method, labels text DEFAULT NULL, max_leaves integer DEFAULT 60,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot_dendrogram' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.plot_dendrogram
    IS 'the tree of a hierarchical method with its cut, as SVG';

CREATE OR REPLACE FUNCTION cluster.plot_k_distances(
    source text, method cluster.method DEFAULT cluster.dbscan(),
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    nodes text DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot_k_distances' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.plot_k_distances
    IS 'the k-distance curve for choosing DBSCAN''s eps, as SVG';

CREATE OR REPLACE FUNCTION cluster.report(
    source text, model cluster.model DEFAULT NULL, title text DEFAULT NULL,
    features text[] DEFAULT NULL, key text DEFAULT NULL, exclude text[] DEFAULT NULL, weight text DEFAULT NULL,
    text text DEFAULT NULL, configuration regconfig DEFAULT NULL,
    describe text[] DEFAULT NULL, totals text[] DEFAULT NULL, label text DEFAULT NULL)
    RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_report' LANGUAGE c STABLE;
COMMENT ON FUNCTION cluster.report
    IS 'a card for each cluster, with plots and quality measures, as one HTML page';
