"""Generates the source table: its columns, the distribution of their values, and the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from generator.column_types import (
    CATEGORY_TYPES,
    FEATURE_TYPES,
    KEY_TYPES,
    LABEL_TYPES,
    SCALAR_TYPES,
    SPARSE_TYPES,
    ColumnType,
    KeyType,
    quote_literal,
)

# Each maps the center of a row's cluster, from 0 to 20, to a value. The first is the most frequent.
DISTRIBUTIONS: dict[str, Callable[[Random, float], float]] = {
    "normal": lambda random, center: random.gauss(center, 1),
    "constant": lambda random, center: 7.0,
    "zero": lambda random, center: 0.0,
    "duplicates": lambda random, center: center,
    "integer grid": lambda random, center: float(random.randrange(4)),
    "uniform": lambda random, center: random.uniform(-20, 20),
    "sparse": lambda random, center: center if random.random() < 0.1 else 0.0,
    "lognormal": lambda random, center: random.lognormvariate(center / 5, 3),
    "outlier": lambda random, center: 1e12 if random.random() < 0.05 else random.gauss(center, 1),
    "large offset": lambda random, center: 1e15 + random.gauss(center, 1),
    "huge": lambda random, center: random.gauss(center, 1) * 1e90,
    "tiny": lambda random, center: random.gauss(center, 1) * 1e-160,
    "any magnitude": lambda random, center: random.uniform(-1, 1) * 10.0 ** random.randrange(-300, 300),
}

ROW_COUNTS = (0, 1, 2, 3, 5, 12, 12, 30, 30, 30, 60, 60, 150, 400)
ARRAY_WIDTHS = (1, 2, 2, 3, 3, 4, 6, 70, 1100)
MAX_VALUE_COUNT = 15_000
COLUMN_NAMES = ("a", "b", "c", "d", "Mixed Case", "select", 'quo"te', "größe", "x<y&z")
WEIGHTS = (("1", "2", "3"), ("0", "1", "1", "5"), ("0.25", "0.5", "1.75"), ("0.001", "1000000"), ("0",))


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    width: int

    @property
    def identifier(self) -> str:
        return '"' + self.name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Table:
    """Has the columns `id`, `label`, `part` (a group) and `weight`, and then the features."""

    features: Sequence[Column]
    key_type: KeyType
    row_count: int
    script: str

    @property
    def width(self) -> int:
        return sum(column.width for column in self.features)

    @property
    def has_categories(self) -> bool:
        return any(column.type.is_category for column in self.features)


def generate_columns(random: Random, types: Sequence[ColumnType]) -> list[Column]:
    # Several methods and metrics reject categories, so half of the tables have none.
    if random.random() < 0.5:
        types = [column_type for column_type in types if not column_type.is_category]
    columns = []
    for name in random.sample(COLUMN_NAMES, random.choice((1, 2, 2, 3, 4))):
        column_type = random.choice(types) if random.random() < 0.8 else SCALAR_TYPES[0]
        width = column_type.fixed_width or (random.choice(ARRAY_WIDTHS) if column_type.brackets else 1)
        columns.append(Column(name, column_type, width))
        if column_type in SPARSE_TYPES:
            return columns[-1:]
    return columns


def make_array_formatter(random: Random, column: Column) -> Callable[[Sequence[str]], str]:
    """An array column may have other lower bounds than 1, which may differ by row, and two dimensions."""
    lower_bounds = random.choice(((1,), (1,), (1,), (0,), (-5,), (0, 1, 2)))
    is_matrix = column.width % 2 == 0 and random.random() < 0.2

    def format_array(elements: Sequence[str]) -> str:
        lower = random.choice(lower_bounds)
        if not is_matrix:
            return f"[{lower}:{lower + len(elements) - 1}]={{{','.join(elements)}}}"
        half = len(elements) // 2
        bounds = f"[{lower}:{lower + 1}][1:{half}]"
        return f"{bounds}={{{{{','.join(elements[:half])}}},{{{','.join(elements[half:])}}}}}"

    return format_array


def generate_values(random: Random, column: Column, clusters: Sequence[int]) -> list[str | None]:
    """The input text of `column` for each row. `clusters` holds the cluster of each row."""
    distribution = DISTRIBUTIONS["normal" if random.random() < 0.6 else random.choice(list(DISTRIBUTIONS))]
    centers = {
        cluster: [random.uniform(0, 20) for _ in range(column.width)] for cluster in sorted({*clusters})
    }
    null_fraction = random.choices((0, 0.1, 0.5, 1), (30, 8, 1, 1))[0]
    special_fraction = random.choice((0, 0, 0.1)) if column.type.special_values else 0
    format_array = make_array_formatter(random, column)
    brackets = column.type.brackets

    def generate_value(cluster: int) -> str:
        elements = [column.type.format_element(distribution(random, center)) for center in centers[cluster]]
        if random.random() < special_fraction:
            elements[random.randrange(column.width)] = random.choice(column.type.special_values)
        if brackets == "{}":
            return format_array(elements)
        prefix, suffix = (brackets[0], brackets[1]) if brackets else ("", "")
        return prefix + column.type.separator.join(elements) + suffix

    return [None if random.random() < null_fraction else generate_value(cluster) for cluster in clusters]


def generate_table(random: Random, unavailable_types: Sequence[ColumnType]) -> Table:
    def filter_available(types: Sequence[ColumnType]) -> list[ColumnType]:
        return [column_type for column_type in types if column_type not in unavailable_types]

    features = generate_columns(random, filter_available(FEATURE_TYPES))
    row_count = min(random.choice(ROW_COUNTS), MAX_VALUE_COUNT // sum(column.width for column in features))
    cluster_count = random.randint(1, 4)
    clusters = [random.randrange(cluster_count) for _ in range(row_count)]
    key_type = random.choice(KEY_TYPES)
    weights = random.choices(WEIGHTS, (8, 8, 4, 2, 1))[0]
    columns = [
        Column("label", random.choice(filter_available(LABEL_TYPES)), 1),
        Column("part", random.choice(filter_available(CATEGORY_TYPES)), 1),
        *features,
    ]
    values = [
        [key_type.format_key(index) for index in range(row_count)],
        [random.choice(weights) for _ in range(row_count)],
        *(generate_values(random, column, clusters) for column in columns),
    ]
    definitions = "".join(f", {column.identifier} {column.type.sql}" for column in columns)
    script = f"CREATE TABLE source (id {key_type.sql} PRIMARY KEY, weight float8{definitions})"
    rows = [f"({', '.join(map(quote_literal, row))})" for row in zip(*values, strict=True)]
    if rows:
        script += ";\nINSERT INTO source VALUES\n" + ",\n".join(rows)
    return Table(features, key_type, row_count, script)
