
CALL pg_temp.extend_signature(
    'cluster.fcm'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.pcm'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.gustafson_kessel'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.gath_geva'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.em'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
