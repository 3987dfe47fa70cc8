
CALL pg_temp.extend_signature(
    'cluster.agglomerative'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL, '
    'gini_threshold float8 DEFAULT 0.3, neighbor_search text DEFAULT NULL, missing_distance float8 DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.divisive'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.merges(text, cluster.method, text[], text, text[], text, bigint)', 'nodes text DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.merges(text, cluster.method, text, text[], text, text[], text)', 'nodes text DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.merges(text, cluster.method, uuid, text[], text, text[], text)', 'nodes text DEFAULT NULL');
