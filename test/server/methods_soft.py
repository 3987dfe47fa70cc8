"""The fuzzy methods and EM. pcm runs fcm first, and gustafson_kessel shares gath_geva's code."""

from method import Method

# Loose stopping keeps the default_sql statements short.
METHODS = [
    Method("pcm", "cluster.pcm(2, adapt_eta => true, max_iterations => 5)", None, columns=("a", "b")),
    Method("gath_geva", "cluster.gath_geva(2, max_iterations => 5)", None, columns=("a", "b")),
    Method(
        "em",
        "cluster.em(2, missing => 'marginalize', max_iterations => 5)",
        "cluster.em(100, restarts => 1000, tolerance => 0)",
        columns=("a", "c"),
    ),
]
