
CALL pg_temp.extend_signature(
    'cluster.assign(text, cluster.method, text[], text, text[], text[], text, bigint)', 'nodes text DEFAULT NULL, '
    'must_link text DEFAULT NULL, seed_labels text DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.assign(text, cluster.method, text, text[], text, text[], text[], text)', 'nodes text DEFAULT NULL, '
    'must_link text DEFAULT NULL, seed_labels text DEFAULT NULL');
CALL pg_temp.extend_signature(
    'cluster.assign(text, cluster.method, uuid, text[], text, text[], text[], text)', 'nodes text DEFAULT NULL, '
    'must_link text DEFAULT NULL, seed_labels text DEFAULT NULL');
CALL pg_temp.extend_signature('cluster.fit_from'::regproc, 'nodes text DEFAULT NULL, '
    'must_link text DEFAULT NULL, seed_labels text DEFAULT NULL');
