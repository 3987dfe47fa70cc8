
CALL pg_temp.extend_signature(
    'cluster.kmeans'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL, '
    'min_size float8 DEFAULT NULL, max_size float8 DEFAULT NULL, min_share float8 DEFAULT NULL, '
    'max_share float8 DEFAULT NULL, max_radius float8 DEFAULT NULL, criterion text DEFAULT ''trace_w''');
