
-- 0.1.0 recorded the privileges of an existing schema as its own, so pg_dump omitted them.
UPDATE pg_init_privs
SET initprivs = acldefault('n', nspowner) || makeaclitem(0, nspowner, 'USAGE', false)
FROM pg_namespace n
WHERE classoid = 'pg_namespace'::regclass AND objoid = n.oid AND nspname = 'cluster';
