"""cluster.plot_moves shows the counts of cluster.moves."""

import itertools
from xml.etree import ElementTree

import psycopg
import pytest

from backend import fetch_scalar
from targets import PEOPLE, run_refresh

MARKUP = """</text><script>"x"</script> & 'y'"""


@pytest.fixture(autouse=True)
def _people(session):
    with session.transaction(force_rollback=True):
        session.execute(PEOPLE)
        yield


def fetch_plot(session, arguments=""):
    return ElementTree.fromstring(fetch_scalar(session, f"SELECT cluster.plot_moves('seg'{arguments})"))


def list_ribbons(plot):
    return sorted(title.text for title in plot.iterfind("{*}path/{*}title"))


def fetch_cluster(session, row_id):
    return fetch_scalar(session, "SELECT cluster FROM seg WHERE id = %s", row_id)


def test_ribbons_have_counts_and_names_as_text(session):
    run_refresh(session, "history => true")
    low, middle, high = (fetch_cluster(session, row_id) for row_id in (3, 1, 2))
    session.execute("UPDATE seg_clusters SET name = %s WHERE cluster = %s", [MARKUP, low])
    session.execute("""
        UPDATE people SET x = x + 100 WHERE id % 3 = 0 AND id <= 21;
        UPDATE people SET x = NULL WHERE id = 1;
        DELETE FROM people WHERE id IN (2, 5);
        INSERT INTO people SELECT id, 0, 200, 1 FROM generate_series(301, 303) id
    """)
    run_refresh(session)
    expected = sorted(
        [
            f"{low}: {MARKUP} to Cluster {middle}: 7 rows",
            f"Cluster {middle} to No cluster: 1 row",
            f"Cluster {high} to Removed: 2 rows",
            f"Added to Cluster {high}: 3 rows",
        ]
    )
    plot = fetch_plot(session)
    assert list_ribbons(plot) == expected
    assert plot.find(".//{*}script") is None

    run_refresh(session)
    assert "No row changed cluster." in fetch_plot(session).itertext()
    assert list_ribbons(fetch_plot(session, ", 1, 3")) == expected


def test_groups_have_their_own_clusters_and_names(session):
    options = {"options": "group_by => '{shop}'", "source": "people"}
    run_refresh(session, **options)
    session.execute("UPDATE seg_clusters SET name = 'shop' || shop")
    low, middle = (fetch_cluster(session, row_id) for row_id in (3, 1))
    session.execute("UPDATE people SET x = 100 WHERE id = 3; UPDATE people SET shop = 1 WHERE id = 6")
    run_refresh(session, **options)
    assert list_ribbons(fetch_plot(session)) == [
        f"1 / {low}: shop1 to 1 / {middle}: shop1: 1 row",
        f"Other groups to 1 / {low}: shop1: 1 row",
    ]


def test_many_clusters_are_merged_and_labels_do_not_overlap(session):
    # Cluster i is at 1000 * i, and loses i rows to the next.
    source = """SELECT 1000 * c + r AS id,
                       1000.0 * CASE WHEN r <= {} THEN mod(c, 60) + 1 ELSE c END + sin(r) AS x
                FROM generate_series(1, 60) c, generate_series(1, 130) r"""
    method = "cluster.kmeans(60, scale => 'none')"
    run_refresh(session, source=source.format(0), method=method)
    run_refresh(session, "refit => false, max_moved => 1", source=source.format("c"), method=method)
    plot = fetch_plot(session)
    counts = [int(ribbon.split()[-2]) for ribbon in list_ribbons(plot)]
    assert sorted(counts) == [*range(42, 61), sum(range(42))]
    labels = [
        text for text in plot.iterfind("{*}text") if "luster" in text.text and float(text.get("y")) > 60
    ]
    assert [text.text for text in labels].count("41 other clusters") == 2
    for _, column in itertools.groupby(labels, lambda text: text.get("x")):
        positions = [float(text.get("y")) for text in column]
        assert len(positions) == 20
        assert min(b - a for a, b in itertools.pairwise(positions)) >= 14
        assert positions[-1] < float(plot.get("height"))


@pytest.mark.parametrize("table", ["seg_runs", "seg_clusters"])
def test_plot_requires_select_privilege(session, table):
    run_refresh(session)
    session.execute("CREATE ROLE plot_reader; GRANT SELECT ON seg_runs, seg_clusters TO plot_reader")
    session.execute("SET LOCAL ROLE plot_reader")
    assert len(list_ribbons(fetch_plot(session))) == 3
    session.execute(f"RESET ROLE; REVOKE SELECT ON {table} FROM plot_reader; SET LOCAL ROLE plot_reader")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        fetch_plot(session)
