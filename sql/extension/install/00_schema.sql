
-- The GRANT below would expose whatever an existing schema holds, and pg_dump omits privileges that predate it. An
-- empty schema is accepted, since a dump creates it before the extension and DROP EXTENSION leaves it behind.
DO $$
DECLARE
    conflict text;
BEGIN
    SELECT min(pg_describe_object(classid, objid, objsubid)) INTO conflict
    FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'cluster'::regnamespace
      AND (classid, objid) <> ('pg_extension'::regclass, (SELECT oid FROM pg_extension WHERE extname = 'pg_clustering'));
    IF conflict IS NOT NULL THEN
        RAISE duplicate_schema USING
            MESSAGE = 'schema "cluster" already exists and contains other objects',
            DETAIL = format('It contains %s. pg_clustering grants USAGE on its schema to every role.', conflict),
            HINT = 'Rename the schema with ALTER SCHEMA, or move its objects to another one.';
    END IF;

    -- A schema that CREATE EXTENSION has just created has its owner's default privileges.
    SELECT min(format('%s to %s', privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END))
    INTO conflict
    FROM pg_namespace, aclexplode(nspacl)
    WHERE nspname = 'cluster' AND grantee <> nspowner AND (grantee, privilege_type) <> (0, 'USAGE')
      AND (grantee, privilege_type) NOT IN (
          SELECT d.grantee, d.privilege_type FROM pg_default_acl, aclexplode(defaclacl) d
          WHERE defaclobjtype = 'n' AND defaclrole = nspowner);
    IF conflict IS NOT NULL THEN
        RAISE duplicate_schema USING
            MESSAGE = 'schema "cluster" already exists and has privileges granted on it',
            DETAIL = format('It grants %s, which pg_dump would omit once the extension is installed.', conflict),
            HINT = 'Revoke the privileges, and grant them again after CREATE EXTENSION.';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA cluster TO PUBLIC;
