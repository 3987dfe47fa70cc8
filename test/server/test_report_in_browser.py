"""The report and the plots, as Chromium lays them out."""

import html
import itertools
import json
import math
import re
import subprocess
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

import pytest

from backend import connect, fetch_scalar

HOSTILE = """<script>alert("x")</script> & 'q'"""
LONG = "Wide WWWW name that goes on and on well past all reason, No. "

TABLES = f"""
    SELECT setseed(0.3);
    CREATE TEMP TABLE campaign AS
    SELECT id, 1940 + id % 57 AS year_birth,
           (ARRAY['Basic', 'Graduation', 'Master', 'PhD'])[1 + id % 4] AS education,
           CASE WHEN id % 90 > 0 THEN round(20000 + 30000 * (id % 3) + 25000 * random()) END AS income,
           date '2012-07-30' + (700 * random())::integer AS joined,
           round(exp(3 + id % 3 + 2 * random())) AS wines,
           (3 * random())::integer AS teens, random() < 0.1 AS response, 3 AS constant
    FROM generate_series(1, 2240) id;
    CREATE TEMP TABLE hostile AS
    SELECT $${HOSTILE}$$ || id AS id,
           (ARRAY[$${HOSTILE}$$, repeat('W', 300), '漢字漢字漢字漢字漢字漢字'])[1 + id % 3] AS "<b>&""'",
           1e12 * random() AS "{LONG}1", id % 3 + random() / 9 AS "{LONG}2",
           timestamptz '2024-01-01' + random() * interval '2 days' AS "</svg><i>"
    FROM generate_series(1, 300) id;
"""


def build_report_sql(table, method, options=""):
    model = f"cluster.fit_from('{table}', {method})"
    return f"cluster.report('{table}', {model}, title => $${HOSTILE}$${options})"


HOSTILE_MODEL = "cluster.fit_from('hostile', cluster.kmeans(3))"
CATEGORY_MODEL = """cluster.fit_from('hostile', cluster.kmeans(3), features => ARRAY['<b>&"'''])"""
DATE_MODEL = "cluster.fit_from('campaign', cluster.kmeans(3), features => '{joined,income}')"
BISECTING = "cluster.divisive(4, strategy => 'bisecting')"
OUTCOMES = ", describe => '{response,education,income,joined}', totals => '{wines,teens}'"
QUOTED_COLUMN = "$$<b>&\"'$$"
HOSTILE_OUTCOMES = f"describe => ARRAY[{QUOTED_COLUMN}, '</svg><i>'], totals => ARRAY['{LONG}1']"
PAGES = {
    "outcomes": build_report_sql("campaign", "cluster.kmeans(12)", OUTCOMES),
    "long outcomes": f"cluster.report('hostile', {HOSTILE_MODEL}, {HOSTILE_OUTCOMES})",
    "long labels": f"cluster.report('hostile', label => {QUOTED_COLUMN}, {HOSTILE_OUTCOMES})",
    "2 clusters": build_report_sql("campaign", "cluster.kmeans(2)"),
    "30 clusters": build_report_sql("campaign", 'cluster.kmeans(30, transform => \'{"wines": "log"}\')'),
    "100 clusters": build_report_sql("campaign", "cluster.agglomerative(100)"),
    "noise": build_report_sql("campaign", "cluster.hdbscan(20)"),
    "long names": build_report_sql("hostile", "cluster.kmeans(30)"),
    "topics": f"cluster.report('hostile', {HOSTILE_MODEL}, text => 'id')",
    "category": f"cluster.report('hostile', {CATEGORY_MODEL})",
    "category by time": f"""cluster.plot('hostile', {HOSTILE_MODEL}, x => '</svg><i>', y => '<b>&"''')""",
    "time by category": f"""cluster.plot('hostile', {HOSTILE_MODEL}, y => '</svg><i>', x => '<b>&"''')""",
    "dates": f"cluster.plot('campaign', {DATE_MODEL})",
    "faces": "cluster.plot_faces('campaign', cluster.fit_from('campaign', cluster.kmeans(70)))",
    "named faces": f"cluster.plot_faces('hostile', cluster.rename({HOSTILE_MODEL}, 1, '{LONG * 3}'))",
    "tree": "cluster.plot_dendrogram('hostile', cluster.agglomerative(30), max_leaves => 300)",
    "folded tree": f"cluster.plot_dendrogram('campaign', {BISECTING}, 'education')",
    "choose k": "cluster.plot_choose_k('campaign', cluster.kmeans(), '{1,2,3,4,30}')",
    "k distances": "cluster.plot_k_distances('campaign', cluster.dbscan(1, scale => 'standard'))",
}

NARROW_PAGES = {f"{name}, narrow": name for name in ("outcomes", "long outcomes", "long labels", "topics")}

TAGS = """html head meta style title body h1 h2 h3 h4 p table thead tbody tr th td div ul li b code figure
          figcaption section header span small svg rect text path circle"""


@pytest.fixture(scope="module")
def documents():
    with connect() as connection:
        connection.execute(TABLES)
        return {name: fetch_scalar(connection, f"SELECT {call}") for name, call in PAGES.items()}


@pytest.fixture(scope="module")
def rendered_pages(documents, tmp_path_factory):
    directory = tmp_path_factory.mktemp("browser")
    views = [(name, 1000, text) for name, text in documents.items()]
    views += [(name, 340, documents[original]) for name, original in NARROW_PAGES.items()]
    frames = (
        f'<iframe name="{name}" width="{width}" height="800" srcdoc="{html.escape(text)}"></iframe>'
        for name, width, text in views
    )
    script = Path(__file__).with_name("inspect_page.js").read_text()
    page = directory / "page.html"
    page.write_text(f"<!DOCTYPE html><script>{script}</script><body>{''.join(frames)}")
    # Its sandbox rejects root, and the pages are our own. Nothing may reach the network.
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"]
    options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *options, f"--user-data-dir={directory / 'profile'}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(urllib.parse.unquote(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.parametrize("name", [*PAGES, *NARROW_PAGES])
def test_no_text_overlaps_or_is_cut_off(rendered_pages, name):
    assert rendered_pages[name]["plots"]
    assert rendered_pages[name]["problems"] == []


@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_loaded_and_nothing_runs(rendered_pages, documents, name):
    assert set(rendered_pages[name]["tags"]) <= set(TAGS.split())
    assert not [a for a in rendered_pages[name]["attributes"] if a.startswith("on") or a in ("src", "href")]
    for svg in re.findall(r"<svg.*?</svg>", documents[name], re.DOTALL):
        assert ElementTree.fromstring(svg).tag == "{http://www.w3.org/2000/svg}svg"


def test_names_keys_and_categories_stay_text(rendered_pages):
    assert rendered_pages["long names"]["title"] == HOSTILE
    assert {"<b>&\"'", "</svg><i>", f"{LONG}1"} <= set(rendered_pages["long names"]["plots"][-1])
    assert {HOSTILE, "W" * 300} <= set(rendered_pages["category by time"]["plots"][0])
    assert f"{HOSTILE}17" in rendered_pages["tree"]["plots"][0]
    assert {HOSTILE, "W" * 300} <= set(rendered_pages["long labels"]["names"])
    quoted = HOSTILE.replace("'", "''")
    assert f""""<b>&""'" = '{quoted}\'""" in rendered_pages["category"]["rules"]


def test_axes_are_in_datas_units(rendered_pages):
    assert {"joined", "2013-01-01", "income", "60,000"} <= set(rendered_pages["dates"]["plots"][0])
    assert {"wines (median)", "log scale"} & set(itertools.chain(*rendered_pages["30 clusters"]["plots"]))


def test_every_cluster_is_listed(rendered_pages):
    assert rendered_pages["30 clusters"]["cards"] == [str(number) for number in range(1, 31)]
    assert len(rendered_pages["30 clusters"]["rules"]) == 30
    assert rendered_pages["noise"]["names"][-1] == "Noise"
    assert len(rendered_pages["100 clusters"]["cards"]) == 60
    *titles, overall = rendered_pages["100 clusters"]["comparison"]
    assert ([title.split(":")[0] for title in titles], overall) == (
        [str(n) for n in range(1, 101)],
        "All rows",
    )
    assert "65 others" in rendered_pages["100 clusters"]["plots"][0]


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "protanopia": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deuteranopia": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritanopia": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}
TO_XYZ = [(0.434, 0.376, 0.190), (0.213, 0.715, 0.072), (0.018, 0.109, 0.873)]


def convert_to_cielab(color, vision):
    def multiply_matrix(matrix, vector):
        return [max(0, sum(a * b for a, b in zip(row, vector, strict=True))) for row in matrix]

    linear = [(channel / 255) ** 2.2 for channel in bytes.fromhex(color[1:])]
    x, y, z = (part ** (1 / 3) for part in multiply_matrix(TO_XYZ, multiply_matrix(vision, linear)))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("vision", VISIONS)
def test_colors_differ_for_color_blind(rendered_pages, vision):
    colors = set(rendered_pages["30 clusters"]["dots"])
    assert len(colors) == 7
    for a, b in itertools.combinations([*colors, "#ffffff"], 2):
        assert math.dist(convert_to_cielab(a, VISIONS[vision]), convert_to_cielab(b, VISIONS[vision])) > 12, (
            a,
            b,
        )


def test_plot_of_many_rows_stays_small(session):
    plot = "cluster.plot('points', cluster.fit_from('sample', cluster.kmeans(30)))"
    assert fetch_scalar(session, f"SELECT length({plot})") < 150_000
