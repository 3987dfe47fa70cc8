"""A statement for each SQL function. To add a function, add an entry to CALLS.

bindings.py defines the placeholders. A statement's result must depend only on the values of its inputs.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# Omits the method constructors, and the functions that serve an aggregate, a type, a cast, a trigger or the
# planner.
FUNCTIONS_QUERY = """
    SELECT DISTINCT proname::text FROM pg_proc p
    WHERE pronamespace = 'cluster'::regnamespace AND prosrc <> 'pgc_make_method'
      AND prorettype <> 'event_trigger'::regtype
      AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_proc'::regclass AND refobjid = p.oid
                      AND classid IN ('pg_proc'::regclass, 'pg_type'::regclass, 'pg_cast'::regclass)
                      AND objid IN (SELECT objid FROM pg_depend WHERE deptype = 'e'))
"""

DENSITY = ("dbscan", "hdbscan", "connected_components", "ling", "overlapping")
HIERARCHICAL = ("agglomerative", "divisive")
STREAMING = ("kmeans", "fcm", "pcm", "gustafson_kessel", "gath_geva", "em")
WITH_K = (*STREAMING, "kmedoids", "spectral", "q_factor", *HIERARCHICAL)


@dataclass(frozen=True)
class Call:
    template: str
    methods: tuple[str, ...] = ()
    """The methods that the function accepts; empty if it accepts all."""
    options: tuple[str, ...] = ("",)
    """Alternatives for the placeholder {option}. The first must be valid for any input."""


def make_source_call(
    function: str, argument: str, methods: tuple[str, ...] = (), options: tuple[str, ...] = ("",)
) -> Call:
    """`argument` follows the source, and each of `options` follows the columns and starts with a comma."""
    call = f"cluster.{function}({{source}}, {argument}, {{columns}}{{option}})"
    return Call(f"SELECT r.* FROM arguments a, {call} r", methods, options)


def make_row_call(expression: str, methods: tuple[str, ...] = (), options: tuple[str, ...] = ("",)) -> Call:
    return Call(f"SELECT {expression} FROM {{rows}}", methods, options)


def find_function_names(statements: Iterable[str]) -> set[str]:
    return {name for statement in statements for name in re.findall(r"\bcluster\.(\w+)\(", statement)}


WINDOWS = ("", "PARTITION BY t.part", "ORDER BY t.id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW")
GROUPINGS = ("", "GROUP BY t.part", "GROUP BY ROLLUP (t.part)")
PROJECTIONS = ("", ", by => 'pca'", ", by => 'mds'", ", by => 'umap'", ", by => 'discriminants'")
OUTCOMES = ", describe => '{part,label}', totals => '{id}'"
KS = (", ks => '{1,2,3}'", ", ks => '{2,50}'", ", ks => '{4}'")
PARTIAL_LABELS = (
    "",
    ", must_link => 'label'",
    ", seed_labels => 'part'",
    ", must_link => 'label', seed_labels => 'label', group_by => '{part}'",
)
REFRESH_COLUMNS = "r.run, r.rows, r.rows_skipped, r.rows_moved, r.rows_added, r.refitted, r.quality, r.model"
FIRST_MODEL = (
    "(SELECT cluster.first_model(cluster.overview({array}, a.method, {row_weight}, 100),"
    " (array_agg(a.method))[1]) FROM {rows}) initial(model)"
)

CALLS = (
    make_source_call("assign", "a.method, {key_type}", options=("", ", group_by => '{part}'")),
    make_source_call("assign", "a.method, {key_type}", ("kmeans",), PARTIAL_LABELS),
    make_source_call("assign", "a.model, {key_type}"),
    make_source_call("fit_from", "a.method"),
    Call("SELECT cluster.fit({features}, a.method{weight}) FROM {rows} {option}", options=GROUPINGS),
    Call(
        "SELECT cluster.fit({features}, a.method{weight}) OVER (ORDER BY t.id ROWS 3 PRECEDING)"
        " FROM {rows} ORDER BY t.id LIMIT 6"
    ),
    make_row_call("t.id, cluster.label({features}, a.method{weight}) OVER ({option})", options=WINDOWS),
    make_row_call("t.id, cluster.label({features}, a.model{weight}) OVER ({option})", options=WINDOWS),
    make_row_call("t.id, cluster.assignment({features}, a.method{weight}) OVER ({option})", options=WINDOWS),
    make_row_call("t.id, cluster.assignment({features}, a.model{weight}) OVER ({option})", options=WINDOWS),
    make_row_call("t.id, cluster.predict(a.model, {features}), cluster.distance(a.model, {features})"),
    make_row_call("t.id, cluster.strength(a.model, {features}), cluster.outlier_score(a.model, {features})"),
    make_row_call("t.id, cluster.memberships(a.model, {features}), cluster.distances(a.model, {features})"),
    make_row_call("t.id, cluster.log_density(a.model, {features})", ("em",)),
    Call(
        "SELECT r.* FROM (SELECT a.model, {features} AS x FROM {rows} WHERE cardinality({array}) < 100"
        " ORDER BY t.id LIMIT 2) s, cluster.contributions(model, x) r"
    ),
    Call(
        "SELECT length(cluster.to_sql(a.model{option})) FROM arguments a",
        (*STREAMING, "kmedoids"),
        ("", ", subquery => false", ", features => '{x}'"),
    ),
    Call("SELECT r.* FROM arguments a, cluster.info(a.model) r"),
    Call("SELECT r.* FROM arguments a, cluster.clusters(a.model) r"),
    Call("SELECT r.* FROM arguments a, cluster.centers(a.model) r"),
    Call("SELECT r.* FROM arguments a, cluster.center_distances(a.model) r"),
    Call("SELECT cluster.model_send(a.model), cluster.method_send(a.method) FROM arguments a"),
    Call(
        "SELECT a.model::jsonb::cluster.model, a.model::json::cluster.model, a.method::jsonb::cluster.method"
        " FROM arguments a"
    ),
    Call(
        "SELECT cluster.cut(a.model, {option}) FROM arguments a",
        HIERARCHICAL,
        ("k => 3", "k => 1", "k => 1000", "height => 0", "height => 1.5"),
    ),
    Call("SELECT cluster.rename(a.model, 1, t.label::text) FROM {rows} ORDER BY t.id LIMIT 3"),
    Call(
        "SELECT r.* FROM arguments a, cluster.fit_from({option}, a.method, {columns}) new_model,"
        " cluster.compare(a.model, new_model) r",
        options=("'source'", "'SELECT * FROM source ORDER BY id LIMIT 20'"),
    ),
    make_source_call("choose_method", "method => a.method", ("auto",), ("", ", k => 2")),
    make_source_call("choose_k", "a.method", WITH_K, KS),
    Call("SELECT cluster.quality({features}, t.label) FROM {rows} {option}", options=GROUPINGS),
    Call(
        "SELECT cluster.quality({features}, t.label, a.method{weight}) FROM {rows} {option}",
        options=GROUPINGS,
    ),
    make_row_call("cluster.quality({features}, cluster.predict(a.model, {features}), a.model{weight})"),
    make_row_call("t.id, cluster.silhouette({features}, t.label) OVER ({option})", options=WINDOWS),
    make_row_call("t.id, cluster.silhouette({features}, t.label, a.method{weight}) OVER ()"),
    make_row_call("t.id, cluster.silhouette({features}, t.label, a.model{weight}) OVER ()"),
    make_source_call("silhouettes", "a.model, {key_type}"),
    Call("SELECT cluster.agreement(t.label, t.part) FROM {rows} {option}", options=GROUPINGS),
    Call(
        "SELECT cluster.distance_between(x, lag(x) OVER (ORDER BY id), {option})"
        " FROM (SELECT t.id, {features} AS x FROM {rows}) pairs",
        options=("'euclidean'", "'minkowski', 3", "'cosine'", "'correlation'", "'hamming'", "'haversine'"),
    ),
    make_row_call("cluster.measure_pair({features}, {features}, cluster.kmedoids(1))"),
    make_source_call("k_distances", "a.method", DENSITY),
    make_source_call("merges", "a.method, {key_type}", HIERARCHICAL),
    Call(
        "SELECT * FROM cluster.assign($$WITH points AS"
        " (SELECT t.id, {array} AS x FROM {rows} ORDER BY 1 LIMIT 20)"
        " SELECT p.id, q.id, abs(p.x[1] - q.x[1]) FROM points p, points q$$,"
        " cluster.{option}, metric => 'precomputed'), {key_type})",
        options=(
            "kmedoids(2",
            "dbscan(1",
            "ling(1",
            "hdbscan(2",
            "agglomerative(2",
            "divisive(2",
            "leiden(3",
            "spectral(2",
        ),
    ),
    make_source_call("drift", "a.model"),
    make_source_call("profile", "a.model", options=("", OUTCOMES)),
    make_source_call("profile", "label => 'label'", options=("", OUTCOMES)),
    make_source_call("rules", "label => 'label'"),
    make_source_call("report", "label => 'label'", options=("", OUTCOMES)),
    make_source_call("exemplars", "a.model, {key_type}", options=("", ", n => 1", ", n => 1000")),
    Call(
        "SELECT r.* FROM arguments a, cluster.keywords("
        "'SELECT *, concat(label, '' part'', part) AS body FROM source',"
        " a.model, 'body', {columns}{option}) r",
        options=("", ", n => 1", ", configuration => 'simple'"),
    ),
    make_source_call("rules", "a.model", options=("", ", max_features => 10")),
    *(
        make_source_call(function, argument)
        for function in ("stepwise", "discriminants", "classification_functions")
        for argument in ("a.model", "label => 'label'")
    ),
    make_source_call("project", "a.model, {key_type}", options=PROJECTIONS),
    make_source_call("plot", "a.model", options=PROJECTIONS),
    make_source_call("plot_profile", "a.model"),
    make_source_call("plot_faces", "a.model"),
    make_source_call("plot_choose_k", "a.method", WITH_K, KS),
    make_source_call(
        "plot_dendrogram", "a.method", HIERARCHICAL, (", labels => 'label'", ", max_leaves => 2")
    ),
    make_source_call("plot_k_distances", "a.method", DENSITY),
    make_source_call(
        "report",
        "a.model, title => (SELECT label::text FROM source ORDER BY id LIMIT 1)",
        options=("", OUTCOMES),
    ),
    Call(
        "SELECT FROM arguments a, cluster.refresh('segments', 'SELECT * FROM source ORDER BY id OFFSET 3',"
        " a.method, {columns}, key => 'id', history => true{option});\n"
        f"SELECT {REFRESH_COLUMNS}, r.reason, r.would_stop FROM arguments a,"
        " cluster.refresh('segments', {source}, a.method, dry_run => true) r;\n"
        f"SELECT {REFRESH_COLUMNS} FROM arguments a,"
        " cluster.refresh('segments', {source}, a.method, {columns}, key => 'id'{option}) r;\n"
        "SELECT * FROM cluster.moves('segments');\n"
        "SELECT * FROM cluster.moves('segments', 0, 2);\n"
        "SELECT cluster.plot_moves('segments');\n"
        "SELECT id, cluster, previous_cluster FROM segments;\n"
        "DROP TABLE segments, segments_clusters, segments_runs, segments_history CASCADE",
        options=("", ", group_by => '{part}'", ", max_moved => 1"),
    ),
    make_row_call("cluster.number(t.weight), {array}"),
    make_row_call("cluster.stable_identity(t.label)"),
    make_row_call("cluster.feature_code(t.label, jsonb_build_object('missing_level', true))"),
    Call(
        "SELECT cluster.category_code(x, 1, cardinality(x)), cluster.category_digits(x, 1, cardinality(x))"
        " FROM (SELECT {array} AS x FROM {rows}) arrays"
    ),
    Call(
        "SELECT cluster.first_model(cluster.sample({array}, plan, {row_weight}), (array_agg(a.method))[1])"
        " FROM (SELECT cluster.sampling_plan(cluster.overview({array}, a.method, {row_weight}, 8)) AS plan"
        " FROM {rows}) planned, {rows} WHERE plan IS NOT NULL",
        STREAMING,
    ),
    Call(
        "SELECT cluster.update(model, (SELECT cluster.binary_step({array}, cluster.model_send(initial.model),"
        f" {{row_weight}}) FROM {{rows}})) FROM {FIRST_MODEL}",
        STREAMING,
    ),
    Call(
        "SELECT cluster.update(model, (SELECT cluster.merge(step) FROM"
        " (SELECT cluster.step({array}, initial.model{weight}) FROM {rows}"
        f" GROUP BY t.part ORDER BY t.part) steps)) FROM {FIRST_MODEL}",
        STREAMING,
    ),
)
