"""Generates calls of method constructors.

The catalog lists the methods and their options, so a new method needs no entry here. A new option needs
one in OPTIONS.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random

from generator.column_types import quote_literal
from generator.tables import Table

METHODS_QUERY = """
    SELECT proname::text, json_object(proargnames, proargtypes::regtype[]::text[]) FROM pg_proc
    WHERE pronamespace = 'cluster'::regnamespace AND prosrc = 'pgc_make_method' ORDER BY 1
"""


@dataclass
class MethodCall:
    name: str
    table: Table
    random: Random
    arguments: dict[str, object] = field(default_factory=dict)

    def format_sql(self) -> str:
        arguments = (f"{name} => {format_argument(value)}" for name, value in self.arguments.items())
        return f"cluster.{self.name}({', '.join(arguments)})"


@dataclass(frozen=True)
class Option:
    probability: float
    generate: Callable[[MethodCall], object]
    """Returns None if the option does not apply with the arguments that the call already has."""


class Expression(str):
    """SQL that is not quoted as a literal."""


def format_argument(value: object) -> str:
    if isinstance(value, Expression):
        return value
    if isinstance(value, list):
        return quote_literal(json.dumps(value, ensure_ascii=False).translate(str.maketrans("[]", "{}")))
    return quote_literal(json.dumps(value) if isinstance(value, dict) else str(value))


def choose_from(*values: object, only_if: tuple[str, str] | None = None) -> Callable[[MethodCall], object]:
    """`only_if` is the name and the value of an argument that the call must have."""

    def generate(call: MethodCall) -> object:
        applies = only_if is None or call.arguments.get(only_if[0]) == only_if[1]
        return call.random.choice(values) if applies else None

    return generate


def choose_by_feature(*values: object) -> Callable[[MethodCall], object]:
    return lambda call: {call.random.choice(call.table.features).name: call.random.choice(values)}


def generate_metric(call: MethodCall) -> str:
    metrics = ["euclidean", "manhattan", "chebyshev", "minkowski", "hamming", "gower"]
    if not call.table.has_categories:
        metrics += ["mahalanobis", "mahalanobis", "cosine", "correlation", "jaccard"]
        metrics += ["haversine"] * 3 * (call.table.width == 2)
    return call.random.choice(metrics)


def generate_covariance(call: MethodCall) -> object:
    width = call.table.width
    if call.arguments.get("metric") != "mahalanobis" or width > 10:
        return None
    correlation = call.random.choice((0, 0.5, 1))
    return [[1 if row == column else correlation for column in range(width)] for row in range(width)]


def generate_start(call: MethodCall) -> object:
    k = call.arguments.get("k")
    if not isinstance(k, int) or call.table.has_categories:
        return None
    values = call.random.choice((range(20), (0,), (-1e9, 1, 1e9)))
    return [call.random.choices(values, k=call.table.width) for _ in range(k)]


def generate_height(call: MethodCall) -> object:
    return None if "k" in call.arguments else call.random.choice((0, 0.5, 2, 10, 1e30))


def generate_dimensions(call: MethodCall) -> object:
    return None if call.arguments.get("reduction", "none") == "none" else call.random.choice((1, 2, 3, 20))


def generate_transform(call: MethodCall) -> object:
    column = call.random.choice(call.table.features)
    if column.type.is_category or call.random.random() < 0.3:
        return call.random.choice(("auto", "log"))
    return {column.name: call.random.choice(("log", "sqrt", "rank"))}


FAMILIES = ("normal", "lognormal", "logit", "poisson", "categorical")
FEATURE_TYPE_OPTIONS = (
    "numeric",
    "categorical",
    "exact_text",
    "ordinal",
    {"type": "ordinal", "levels": ["red", "green", "blue", "it's"]},
    {"type": "cyclic", "period": 7},
    {"type": "cyclic", "period": 86400},
)
LINKAGES = ("ward", "centroid", "median", "single", "complete", "average", "weighted", "flexible", "genie")

# Arguments are generated in this order. The key "method.option" overrides "option" for that method.
OPTIONS = {
    "k": Option(0.9, choose_from(1, 2, 2, 3, 3, 4, 7, 20)),
    "q_factor.k": Option(0.4, choose_from(1, 2)),
    "height": Option(0.7, generate_height),
    "metric": Option(0.4, generate_metric),
    "p": Option(1, choose_from(1, 1.5, 2, 3, 16, only_if=("metric", "minkowski"))),
    "covariance": Option(0.4, generate_covariance),
    "em.covariance": Option(0.7, choose_from("full", "tied", "diagonal", "spherical")),
    "distributions": Option(0.3, choose_by_feature(*FAMILIES)),
    "init": Option(0.3, choose_from("auto", "breathing", "kmeans++", "random")),
    "algorithm": Option(0.4, choose_from("auto", "lloyd", "hartigan", "exact")),
    "min_size": Option(0.06, choose_from(1, 2, 5, 30)),
    "max_size": Option(0.06, choose_from(3, 30, 100, 1e9)),
    "min_share": Option(0.06, choose_from(0, 0.04, 0.2)),
    "max_share": Option(0.06, choose_from(0.3, 0.55, 1)),
    "max_radius": Option(0.08, choose_from(1e-9, 0.5, 3, 1e6)),
    "criterion": Option(0.2, choose_from("trace_w", "det_w", "trace_b_w_inv")),
    "fuzziness": Option(0.4, choose_from(1.001, 1.5, 3, 50)),
    "eta": Option(0.3, choose_from([1e-6], [1], [1e6])),
    "adapt_eta": Option(0.2, choose_from(True, False)),
    "volumes": Option(0.3, choose_from([1e-3], [1], [50])),
    "eps": Option(0.6, choose_from(1e-9, 0.3, 1, 3, 1e9)),
    "ling.eps": Option(1, choose_from(1e-9, 0.3, 1, 3, 1e9)),
    "min_links": Option(0.6, choose_from(1, 3, 1000)),
    "overlapping.height": Option(1, choose_from(0, 0.3, 1, 3, 1e30)),
    "overlap": Option(0.6, choose_from(0, 2, 5)),
    "min_points": Option(0.6, choose_from(1, 2, 3, 10, 1000)),
    "min_cluster_size": Option(0.6, choose_from(2, 3, 10, 1000)),
    "neighbors": Option(0.5, choose_from(1, 2, 5, 1000)),
    "resolution": Option(0.4, choose_from(1e-6, 0.3, 3, 1e6)),
    "edge_weight": Option(0.05, choose_from("distance", "similarity")),
    "allow_single_cluster": Option(0.3, choose_from(True, False)),
    "selection": Option(0.3, choose_from("eom", "leaf")),
    "selection_epsilon": Option(0.3, choose_from(0, 0.3, 3, 1e9)),
    "max_cluster_size": Option(0.2, choose_from(10, 30, 1000)),
    "assign_noise": Option(0.3, choose_from(True, False)),
    "linkage": Option(0.9, choose_from(*LINKAGES)),
    "beta": Option(0.6, choose_from(-1, 0, 0.9, only_if=("linkage", "flexible"))),
    "gini_threshold": Option(0.5, choose_from(0, 0.1, 1, only_if=("linkage", "genie"))),
    "missing_distance": Option(0.1, choose_from(1, 1e9, only_if=("linkage", "average"))),
    "neighbor_search": Option(0.5, choose_from("auto", "exact", "approximate", "approximate")),
    "agglomerative.neighbor_search": Option(0.5, choose_from("approximate", only_if=("linkage", "genie"))),
    "strategy": Option(0.6, choose_from("diana", "bisecting", "monothetic")),
    "cophenetic": Option(0.3, choose_from(True, False)),
    "seed": Option(0.3, choose_from(1, 42, -1, 2**63 - 1)),
    "restarts": Option(0.15, choose_from(1, 3)),
    "max_iterations": Option(0.2, choose_from(1, 2, 20)),
    "tolerance": Option(0.15, choose_from(0, 1e-3, 0.5)),
    "start": Option(0.15, generate_start),
    "scale": Option(0.4, choose_from("auto", "standard", "range", "robust", "none")),
    "transform": Option(0.3, generate_transform),
    "missing": Option(0.3, choose_from("skip", "mean", "mean", "mean", "error")),
    "em.missing": Option(0.4, choose_from("mean", "marginalize", "marginalize")),
    "feature_weights": Option(0.2, choose_by_feature(0, 1e-6, 0.5, 3, 1e6)),
    "categorical": Option(0.12, lambda call: [call.random.choice(call.table.features).name]),
    "feature_types": Option(0.15, choose_by_feature(*FEATURE_TYPE_OPTIONS)),
    "missing_values": Option(0.05, choose_by_feature([], [0], ["red"])),
    "reduction": Option(0.12, choose_from("none", "pca", "pca", "whiten", "umap")),
    "dimensions": Option(0.5, generate_dimensions),
    "previous": Option(0.12, choose_from(Expression("(SELECT model FROM previous)"))),
}

# Any argument may be replaced by NULL or by one of these for its type. Most of them must be rejected.
BOUNDARY_PROBABILITY = 0.02
NULL = Expression("NULL")
BOUNDARY_VALUES: dict[str, tuple[str, ...]] = {
    "integer": ("0", "-1", "2147483647", "-2147483648"),
    "double precision": ("0", "-1", "NaN", "Infinity", "1e308", "5e-324"),
    "double precision[]": ("{}", "{NULL}", "{NaN}", "{0}", "{1e308}", "{{1e308},{-1e308}}", "{{{1}}}"),
    "text": ("", "{", "{}", "precomputed"),
    "text[]": ("{}", "{NULL}", "{a[0]}", "{a[1]}"),
    "jsonb": ("null", "[]", "{}", '{"a": null}', '{"a": 1e400}', '{"a": 1e300}', '{"a[1]": 0}'),
}


def generate_method(random: Random, table: Table, methods: Mapping[str, Mapping[str, str]]) -> MethodCall:
    """`methods` maps the name of each constructor to the names and types of its parameters."""
    call = MethodCall(random.choice(list(methods)), table, random)
    parameters = methods[call.name]
    for name in sorted(parameters, key=list(OPTIONS).index):
        option = OPTIONS.get(f"{call.name}.{name}", OPTIONS[name])
        if random.random() < option.probability and (value := option.generate(call)) is not None:
            call.arguments[name] = value
        if random.random() < BOUNDARY_PROBABILITY:
            call.arguments[name] = random.choice((NULL, *BOUNDARY_VALUES.get(parameters[name], ())))
    return call
