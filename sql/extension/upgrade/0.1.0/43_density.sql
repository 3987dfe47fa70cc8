
CALL pg_temp.extend_signature(
    'cluster.dbscan'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.hdbscan'::regproc, 'feature_types jsonb DEFAULT NULL, missing_values jsonb DEFAULT NULL, '
    'reduction text DEFAULT ''auto'', dimensions integer DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.hdbscan'::regproc,
    'allow_single_cluster boolean DEFAULT false, selection text DEFAULT ''eom'', selection_epsilon float8 DEFAULT NULL, '
    'max_cluster_size integer DEFAULT NULL, assign_noise boolean DEFAULT false, neighbor_search text DEFAULT NULL');
CALL pg_temp.extend_signature('cluster.k_distances'::regproc, 'nodes text DEFAULT NULL');
