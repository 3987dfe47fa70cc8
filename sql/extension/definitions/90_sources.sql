
-- Adds to every function with an argument "source text" a check that the source names no CTE of the calling
-- statement, and an overload for "source regclass", which records a dependency in views and dumps.

CREATE OR REPLACE FUNCTION cluster.source_scope_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'pgc_source_scope_support' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION cluster.source_scope_support IS 'rejects a source that names a CTE of the calling statement';

DO $$
DECLARE
    text_form record;
BEGIN
    FOR text_form IN
        SELECT p.oid, proname, prosupport FROM pg_proc p
        JOIN pg_depend ON classid = p.tableoid AND objid = p.oid AND deptype = 'e'
        WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_clustering')
          AND pg_get_function_identity_arguments(p.oid) ~ '\msource text\M'
    LOOP
        IF text_form.prosupport = 0 THEN
            EXECUTE format('ALTER FUNCTION %s SUPPORT cluster.source_scope_support', text_form.oid::regprocedure);
        END IF;
        EXECUTE regexp_replace(pg_get_functiondef(text_form.oid), '\msource text\M', 'source regclass');
        EXECUTE format('COMMENT ON FUNCTION cluster.%I(%s) IS %L', text_form.proname,
                       regexp_replace(pg_get_function_identity_arguments(text_form.oid), '\msource text\M', 'regclass'),
                       obj_description(text_form.oid, 'pg_proc'));
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION cluster.check_materialized_view() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'pgc_check_materialized_view' LANGUAGE c;
COMMENT ON FUNCTION cluster.check_materialized_view IS 'rejects a source that a restore could not read';

DROP EVENT TRIGGER IF EXISTS pg_clustering_materialized_view;
CREATE EVENT TRIGGER pg_clustering_materialized_view ON ddl_command_start WHEN TAG IN ('CREATE MATERIALIZED VIEW')
    EXECUTE FUNCTION cluster.check_materialized_view();
COMMENT ON EVENT TRIGGER pg_clustering_materialized_view IS 'rejects a source that a restore could not read';
