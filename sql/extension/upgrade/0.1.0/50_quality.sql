CALL pg_temp.extend_signature('cluster.choose_k'::regproc, new_columns => 'reason text');
CALL pg_temp.extend_signature('cluster.choose_k'::regproc, 'nodes text DEFAULT NULL');
