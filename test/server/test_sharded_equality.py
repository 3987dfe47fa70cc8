"""A fit on shards has the same categories as a fit in memory."""

import json

from backend import connect, fetch_scalar
from shards import create_sharded_table, start_servers

COLUMNS = "id bigint, cell bigint, price money"
ROWS = "SELECT id, 644325524701193970 + id % 3, 1.5::money FROM generate_series(1, 90) id"


def test_shards_keep_all_digits_of_category(new_database):
    with start_servers(1) as [shard], connect(new_database()) as coordinator:
        with shard.connect() as connection:
            connection.execute(f"CREATE TABLE cells ({COLUMNS}); INSERT INTO cells {ROWS}")
        coordinator.execute("CREATE EXTENSION pg_clustering")
        create_sharded_table(coordinator, "cells", COLUMNS, [shard.directory])
        model = "cluster.fit_from('cells', cluster.kmeans(3, categorical => '{cell}'))"
        assert fetch_scalar(coordinator, f"SELECT path FROM cluster.info({model})") == "sharded"
        centers = f"SELECT array_agg(DISTINCT display ORDER BY display) FROM cluster.centers({model})"
        assert fetch_scalar(coordinator, centers) == ["1.5", *(str(644325524701193970 + i) for i in range(3))]
        plan = coordinator.execute(
            """EXPLAIN VERBOSE SELECT cluster.overview(
                   ARRAY[cluster.category_code(cell, 1, 1), cash_div_cash(price, '1')], cluster.kmeans(3))
               FROM cells_0"""
        ).fetchall()
        assert any("Remote SQL: SELECT cluster.overview" in line for (line,) in plan)


def test_shards_apply_feature_types(new_database):
    columns = "id bigint, kind text, grade text, at time"
    rows = """SELECT id, (ARRAY[NULL, 'a', ' ', 'A '])[1 + id % 4], (ARRAY['low', 'HIGH'])[1 + id % 2],
                     time '23:00' + (id % 2 * 12 + id % 3) * interval '1 h' FROM generate_series(1, 96) id"""
    types = json.dumps({"grade": {"type": "ordinal", "levels": ["low", "high"]}})
    with start_servers(1) as [shard], connect(new_database()) as coordinator:
        with shard.connect() as connection:
            connection.execute(f"CREATE TABLE visits ({columns}); INSERT INTO visits {rows}")
        coordinator.execute("CREATE EXTENSION pg_clustering")
        create_sharded_table(coordinator, "visits", columns, [shard.directory])
        model = fetch_scalar(
            coordinator, "SELECT cluster.fit_from('visits', cluster.kmeans(2, feature_types => %s))", types
        )
        assert fetch_scalar(coordinator, "SELECT path FROM cluster.info(%s)", model) == "sharded"
        centers = coordinator.execute(
            """SELECT array_agg(lower(display) ORDER BY feature)
               FROM cluster.centers(%s) GROUP BY cluster ORDER BY 1""",
            [model],
        ).fetchall()
        assert centers == [(["00:00:00", "low", "(missing)"],), (["12:00:00", "high", "a"],)]
