CALL pg_temp.extend_signature('cluster.profile'::regproc,
    'describe text[] DEFAULT NULL, totals text[] DEFAULT NULL, label text DEFAULT NULL',
    'cluster_name text, is_feature boolean, total float8, total_share float8');
CALL pg_temp.extend_signature('cluster.rules'::regproc, 'label text DEFAULT NULL', 'cluster_name text');
CALL pg_temp.extend_signature('cluster.report'::regproc, 'text text DEFAULT NULL, configuration regconfig DEFAULT NULL,
    describe text[] DEFAULT NULL, totals text[] DEFAULT NULL, label text DEFAULT NULL');
CALL pg_temp.extend_signature('cluster.plot_choose_k'::regproc, 'nodes text DEFAULT NULL');
CALL pg_temp.extend_signature('cluster.plot_dendrogram'::regproc, 'nodes text DEFAULT NULL');
CALL pg_temp.extend_signature('cluster.plot_k_distances'::regproc, 'nodes text DEFAULT NULL');
