
CALL pg_temp.extend_signature('cluster.info'::regproc, 'OUT min_cluster_size float8, OUT min_points float8');
CALL pg_temp.extend_signature('cluster.info'::regproc, 'OUT decisions text[]');
CALL pg_temp.extend_signature('cluster.info'::regproc, 'OUT approximate boolean');
CALL pg_temp.extend_signature('cluster.info'::regproc, 'OUT modularity float8, OUT eigenvalues float8[]');
CALL pg_temp.extend_signature('cluster.info'::regproc, 'OUT reduction text, OUT dimensions integer');
CALL pg_temp.extend_signature('cluster.centers'::regproc, new_columns => 'statistic text');
CALL pg_temp.extend_signature('cluster.clusters'::regproc, new_columns => 'isolation float8, p_value float8');
