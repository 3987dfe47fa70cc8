
CALL pg_temp.extend_signature('cluster.distance_between'::regproc, 'feature_types jsonb DEFAULT NULL');
