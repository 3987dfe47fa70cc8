
-- Appends arguments, which need defaults, or result columns to a function and keeps its OID. CREATE OR REPLACE
-- rejects both, and DROP FUNCTION would cascade to the user's views, generated columns and indexes. Stored
-- expressions stay valid: the planner fills in defaults, and a function scan records how many columns it reads.
-- The function's definition follows later in the script, and records the dependencies of the new signature.
CREATE PROCEDURE pg_temp.extend_signature(
    target regprocedure, new_arguments text DEFAULT NULL, new_columns text DEFAULT NULL)
LANGUAGE plpgsql SET check_function_bodies = off AS $$
DECLARE
    arguments text := concat_ws(', ', nullif(pg_get_function_arguments(target), ''), new_arguments);
    result text := pg_get_function_result(target);
    template regprocedure;
    old_column_count integer;
    dependents text;
BEGIN
    IF new_columns IS NOT NULL THEN
        result := format('%s, %s)', left(result, -1), new_columns);
    END IF;
    EXECUTE format('CREATE FUNCTION pg_temp.template(%s) RETURNS %s LANGUAGE sql AS ''''', arguments, result);
    template := to_regproc('pg_temp.template');
    -- A call WITH ORDINALITY is dumped with one alias for each old column. After a restore, the alias of the
    -- ordinality would name the first new column.
    SELECT cardinality(array_positions(proargmodes, 'o') || array_positions(proargmodes, 't'))
    INTO old_column_count FROM pg_proc WHERE oid = target;
    SELECT string_agg(DISTINCT coalesce(ev_class::regclass::text, p.oid::regprocedure::text), ', ') INTO dependents
    FROM pg_depend
    LEFT JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
    LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
    WHERE (refclassid, refobjid) = ('pg_proc'::regclass, target)
      AND (new_columns IS NOT NULL OR new_arguments ~ '\mOUT\M')
      AND coalesce(ev_action, prosqlbody)::text ~ format(':funccolcount %s [^}]*}\) :funcordinality true', old_column_count);
    IF dependents IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot add result columns to %s, which is called WITH ORDINALITY', target::regproc),
            DETAIL = format('A dump of these objects would not restore: %s.', dependents),
            HINT = 'Drop them, update the extension, and create them again.';
    END IF;
    UPDATE pg_proc
    SET (pronargs, pronargdefaults, proargtypes, proallargtypes, proargmodes, proargnames, proargdefaults) = (
        SELECT pronargs, pronargdefaults, proargtypes, proallargtypes, proargmodes, proargnames, proargdefaults
        FROM pg_proc WHERE oid = template)
    WHERE oid = target;
    EXECUTE format('DROP FUNCTION %s', template);
END
$$;
