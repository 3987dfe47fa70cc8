"""Results that the documentation promises to be equal. To add a property, add an entry to PROPERTIES.

bindings.py defines the placeholders.
"""

from dataclasses import dataclass

from generator.calls import HIERARCHICAL, STREAMING


@dataclass(frozen=True)
class Property:
    """The two queries return the same multiset of rows, or both raise an error."""

    name: str
    expected: str
    actual: str
    needs_model: bool = True
    """False if it also holds when the fit fails or finds no usable row."""
    methods: tuple[str, ...] = ()
    """The methods for which it holds; empty if it holds for all."""
    tolerance: float = 0


FIT_FROM = "SELECT cluster.fit_from('source', a.method, {columns}) FROM arguments a"
MODEL = "SELECT model FROM arguments"
ASSIGN_CALL = "arguments a, cluster.assign('source', a.method, {key_type}, {columns})"
ASSIGN = f"SELECT id::text, cluster, distance, memberships, is_core FROM {ASSIGN_CALL}"
ASSIGN_MODEL = ASSIGN.replace("a.method", "a.model")
ASSIGN_GROUPS = ASSIGN.replace("{columns}", "{columns}, group_by => '{{part}}'")
CLUSTERS = f"SELECT id::text, cluster FROM {ASSIGN_CALL}"
PREDICT = "SELECT t.id::text, cluster.predict(a.model, f) FROM {rows}"
# Without the cluster numbers, which a cut does not take from `previous`.
MEMBERS = "SELECT array_agg(t.id::text ORDER BY t.id) FROM {rows} GROUP BY cluster.predict(a.model, f)"
REFRESH = "SELECT FROM arguments a, cluster.refresh('target', 'source', a.method, {columns}"
READ_TARGET = "SELECT id::text, cluster FROM target; DROP TABLE target, target_clusters, target_runs CASCADE"
# Copies of the source that, for most column types, exceed the memory limit, so that the fit runs in passes.
COPY_COUNT = "(SELECT 2000000 / sum(length(s::text)) FROM source s)"
WITH_STREAMED_MODEL = (
    "SET LOCAL cluster.max_memory = '1MB'; WITH streamed AS MATERIALIZED (SELECT cluster.fit_from("
    f"'SELECT source.* FROM generate_series(1, {COPY_COUNT}), source', a.method, {{columns}}) AS model"
    " FROM arguments a)"
)


def format_assignment(argument: str, window: str = "") -> str:
    call = f"cluster.assignment(f, {argument}{{weight}}) OVER ({window})"
    return f"SELECT id::text, (result).* FROM (SELECT t.id, {call} AS result FROM {{rows}}) results"


PROPERTIES = (
    Property("fit = fit_from", FIT_FROM, "SELECT cluster.fit(f, a.method{weight}) FROM {rows}", False),
    Property(
        "the row order does not change a model",
        FIT_FROM,
        FIT_FROM.replace("'source'", "'SELECT * FROM source ORDER BY md5(id::text)'"),
        False,
    ),
    Property("assignment = assign", ASSIGN, format_assignment("a.method", "ORDER BY t.id DESC"), False),
    Property(
        "label = assign",
        CLUSTERS,
        "SELECT t.id::text, cluster.label(f, a.method{weight}) OVER () FROM {rows}",
        False,
    ),
    Property("PARTITION BY = group_by", ASSIGN_GROUPS, format_assignment("a.method", "PARTITION BY t.part")),
    Property(
        "GROUP BY = a fit of each group",
        "SELECT (SELECT cluster.fit(f, a.method{weight}) FROM {rows} WHERE t.id = ANY (ids))"
        " FROM (SELECT array_agg(id) AS ids FROM source GROUP BY part) parts",
        "SELECT cluster.fit(f, a.method{weight}) FROM {rows} GROUP BY t.part",
    ),
    Property("the thread count does not change a model", MODEL, f"SET LOCAL cluster.threads = 1; {FIT_FROM}"),
    Property("predict = assign with the method", CLUSTERS, PREDICT),
    Property(
        "predict, distance and memberships = assign with the model",
        f"SELECT id, cluster, distance, memberships FROM ({ASSIGN_MODEL}) assigned",
        "SELECT t.id::text, cluster.predict(a.model, f), cluster.distance(a.model, f),"
        " cluster.memberships(a.model, f) FROM {rows}",
    ),
    Property(
        "distances has the distance of the row's cluster",
        "SELECT t.id::text, CASE WHEN cluster.predict(a.model, f) > 0 THEN cluster.distance(a.model, f) END"
        " FROM {rows}",
        "SELECT t.id::text, (cluster.distances(a.model, f))[cluster.predict(a.model, f)] FROM {rows}",
        tolerance=1e-9,
    ),
    Property("assignment = assign, with the model", ASSIGN_MODEL, format_assignment("a.model")),
    Property("assign with the model = assign with the method", ASSIGN, ASSIGN_MODEL, tolerance=1e-6),
    Property("refresh = assign", CLUSTERS, f"{REFRESH}); {READ_TARGET}"),
    Property("a second refresh moves no row", CLUSTERS, f"{REFRESH}); {REFRESH}); {READ_TARGET}"),
    Property(
        "refresh without refit = predict", PREDICT, f"{REFRESH}); {REFRESH}, refit => false); {READ_TARGET}"
    ),
    Property("a model survives text", MODEL, "SELECT model::text::cluster.model FROM arguments"),
    Property(
        "a model survives jsonb",
        PREDICT,
        PREDICT.replace("a.model", "(SELECT model::jsonb::cluster.model FROM arguments)"),
    ),
    Property("a method survives text", MODEL, FIT_FROM.replace("a.method", "a.method::text::cluster.method")),
    Property(
        "a cluster's size is the weight of its rows",
        f"SELECT cluster, sum({{row_weight}}) FROM ({CLUSTERS}) c JOIN source t ON t.id::text = c.id"
        " WHERE cluster > 0 GROUP BY 1 HAVING sum({row_weight}) > 0",
        "SELECT cluster, size FROM arguments a, cluster.clusters(a.model) WHERE size > 0",
        tolerance=1e-9,
    ),
    Property(
        "after a fit in passes, a cluster's size is the weight of its rows",
        # One call of predict, since each call site holds a decoded model and the budget is the minimum.
        f"{WITH_STREAMED_MODEL} SELECT predicted, sum(row_weight) * {COPY_COUNT} FROM ("
        " SELECT cluster.predict(s.model, f), {row_weight} FROM streamed s, {rows} OFFSET 0"
        ") predictions(predicted, row_weight) WHERE predicted > 0 GROUP BY 1 HAVING sum(row_weight) > 0",
        f"{WITH_STREAMED_MODEL} SELECT cluster, size FROM streamed, cluster.clusters(model) WHERE size > 0",
        methods=STREAMING,
        tolerance=1e-9,
    ),
    Property(
        "a cut into the model's k changes no cluster",
        MEMBERS,
        MEMBERS.replace("a.model", "(SELECT cluster.cut(model, k) FROM arguments, cluster.info(model))"),
        methods=HIERARCHICAL,
    ),
    Property(
        "a row's cluster has its greatest membership",
        "SELECT 0::bigint",
        f"SELECT count(*) FROM ({ASSIGN}) assigned"
        " WHERE memberships[cluster] < (SELECT max(m) FROM unnest(memberships) m) - 1e-9",
    ),
    Property(
        "silhouette = silhouettes",
        "SELECT id::text, silhouette FROM arguments a,"
        " cluster.silhouettes('source', a.model, {key_type}, {columns})",
        "SELECT t.id::text, cluster.silhouette(f, cluster.predict(a.model, f), a.model{weight}) OVER ()"
        " FROM {rows}",
        tolerance=1e-6,
    ),
    Property(
        "labels are equal as in SQL",
        "SELECT count(DISTINCT label) FROM source",
        "SELECT coalesce((cluster.agreement(label, label)).clusters_a, 0) FROM source",
        False,
    ),
)
