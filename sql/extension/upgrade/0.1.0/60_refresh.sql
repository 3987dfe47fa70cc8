
CALL pg_temp.extend_signature(
    'cluster.refresh(text, text, cluster.method, text[], text, text[], text[], text, boolean, integer, float8)',
    'max_moved float8 DEFAULT NULL, dry_run boolean DEFAULT false, history boolean DEFAULT NULL, nodes text DEFAULT NULL, '
    'must_link text DEFAULT NULL, seed_labels text DEFAULT NULL',
    'reason text, would_stop boolean');
CALL pg_temp.extend_signature(
    'cluster.refresh(text, text, cluster.method, text[], text[], text[], text[], text, boolean, integer, float8)',
    'max_moved float8 DEFAULT NULL, dry_run boolean DEFAULT false, history boolean DEFAULT NULL, nodes text DEFAULT NULL, '
    'must_link text DEFAULT NULL, seed_labels text DEFAULT NULL',
    'reason text, would_stop boolean');
