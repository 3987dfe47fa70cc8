"""Daily refreshes of customers who age, buy, join and leave, with faulty loads on single days."""

import pytest
from psycopg.errors import DataException

from backend import fetch_scalar

DAY_COUNT = 16
METHODS = {
    "kmeans": "cluster.kmeans(5, transform => 'auto')",
    "automatic_k": "cluster.kmeans(transform => 'auto')",
    "em": "cluster.em(4, transform => 'auto')",
    "ward": "cluster.agglomerative(5, transform => 'auto')",
    "hdbscan": "cluster.hdbscan(transform => 'auto')",
}
CUSTOMERS = """
    SELECT setseed(0.2);
    CREATE TEMP TABLE customers (
        id serial PRIMARY KEY, recency float8, frequency float8, spend float8, channel text);
    INSERT INTO customers (recency, frequency, spend, channel)
    SELECT floor(-ln(random()) * 150 / f), f, f * exp(4 + random() + random() + random()),
           (ARRAY['web', 'web', 'store', 'phone'])[1 + i % 4]
    FROM (SELECT i, ceil(-3 * ln(random())) AS f FROM generate_series(1, 1000) i) counts
"""
ADVANCE_DAY = """
    UPDATE customers SET recency = recency + 1;
    UPDATE customers SET recency = 0, frequency = frequency + 1, spend = spend + spend / frequency
    WHERE random() < frequency / 365;
    DELETE FROM customers WHERE random() < 0.002;
    INSERT INTO customers (recency, frequency, spend, channel)
    SELECT 0, 1, exp(4 + 3 * random()), 'web' FROM generate_series(1, 2)
"""
FAULTY_COLUMNS = {
    3: "0::float8 AS spend, channel",
    6: "100 * spend AS spend, channel",
    9: "spend, channel, hashint4(id) / 7.0 AS audit",
    12: "spend, replace(channel, 'store', 'shop') AS channel",
    15: "CASE WHEN id = (SELECT max(id) FROM customers) THEN 1e9 ELSE spend END AS spend, channel",
}
# As a fraction of the rows, in addition to the moves under the first model.
MAX_HARMLESS_MOVES = 0.02


def count_moves(session, target, method, columns="spend, channel", options=""):
    call = f"cluster.refresh('pg_temp.{target}', %s::text, {method}{options})"
    return fetch_scalar(
        session, f"SELECT rows_moved FROM {call}", f"SELECT id, recency, frequency, {columns} FROM customers"
    )


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_unattended_job(session, method):
    session.execute(CUSTOMERS)
    count_moves(session, "frozen", method)
    count_moves(session, "seg", method)
    name_count = session.execute("UPDATE seg_clusters SET name = 'name ' || cluster").rowcount
    moved_count = frozen_count = 0
    for day in range(1, DAY_COUNT + 1):
        session.execute(ADVANCE_DAY)
        frozen_moves = count_moves(session, "frozen", method, options=", refit => false")
        frozen_count += frozen_moves
        if day not in FAULTY_COLUMNS:
            moved_count += count_moves(session, "seg", method)
            continue
        try:
            moves = count_moves(session, "seg", method, FAULTY_COLUMNS[day])
        except DataException:
            continue
        assert moves <= frozen_moves + 1000 * MAX_HARMLESS_MOVES, FAULTY_COLUMNS[day]
    assert moved_count <= 1.5 * frozen_count
    assert fetch_scalar(session, "SELECT count(name) FROM seg_clusters") == name_count
