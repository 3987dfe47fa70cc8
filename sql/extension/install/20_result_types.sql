
CREATE TYPE cluster.assignment_result AS (cluster integer, distance float8, memberships float8[], is_core boolean);
COMMENT ON TYPE cluster.assignment_result IS 'the cluster of a row, and how well it fits';

CREATE TYPE cluster.quality_result AS (
    clusters integer, rows bigint, noise bigint, unlabelled bigint, skipped bigint,
    silhouette float8, silhouette_error float8, calinski_harabasz float8, davies_bouldin float8,
    trace_w float8, det_w float8, trace_b_w_inv float8, wilks_lambda float8,
    deviation_ratio float8, mean_within float8, mean_between float8,
    partition_coefficient float8, partition_entropy float8, xie_beni float8,
    features text[], scatter_within float8[], scatter_between float8[], scatter_total float8[]);
COMMENT ON TYPE cluster.quality_result IS 'how compact and how far apart the clusters of a labelling are';

CREATE TYPE cluster.agreement_result AS (
    adjusted_rand float8, normalized_mutual_information float8,
    rows bigint, unlabelled bigint, clusters_a bigint, clusters_b bigint);
COMMENT ON TYPE cluster.agreement_result IS 'how alike two labellings are';
