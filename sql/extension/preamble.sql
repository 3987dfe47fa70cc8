\echo Use "CREATE EXTENSION pg_clustering" or "ALTER EXTENSION pg_clustering UPDATE" to load this file. \quit

-- This script runs as a superuser, and other roles may be able to create objects in schema cluster.
SET LOCAL search_path = pg_catalog, pg_temp;
