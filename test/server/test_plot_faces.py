"""cluster.plot_faces."""

import re
from xml.etree import ElementTree

import pytest

from backend import fetch_scalar

SVG = "{http://www.w3.org/2000/svg}"
# x determines the cluster; the frequency of 'red' is 80%, 20% and 20%; y differs least.
SOURCE = """SELECT 100 * (i % 3) + CASE WHEN i % 3 = 2 THEN 50 ELSE 0 END AS x,
                   CASE WHEN i % 5 < CASE WHEN i % 3 = 0 THEN 4 ELSE 1 END THEN 'red' ELSE 'blue'
                   END AS color,
                   i % 10 + (i % 3 = 1)::int AS y
            FROM generate_series(1, 300) i"""
MODEL = f"cluster.fit_from($s${SOURCE}$s$, cluster.kmeans(3, scale => 'none'))"


def fetch_plot(session, source=SOURCE):
    return ElementTree.fromstring(
        fetch_scalar(session, f"SELECT cluster.plot_faces($s${source}$s$, {MODEL})")
    )


def extract_radii(plot, part):
    """The horizontal radius of `part` in the face of all rows, then in that of each cluster."""
    return [
        float(re.search(r"a([\d.]+)", path.get("d"))[1]) for path in plot.findall(f"*[@class='{part}']")[:4]
    ]


def test_legend_lists_features_by_importance(session):
    legend = [text.text for text in fetch_plot(session).iter(f"{SVG}text") if ":" in text.text]
    assert legend == ["Face width: x", "Mouth curve: color = red", "Eye size: y"]


@pytest.mark.parametrize(("part", "feature"), [("head", "x"), ("eyes", "y")])
def test_part_is_proportional_to_the_difference_from_the_mean(session, part, feature):
    differences = fetch_scalar(
        session,
        f"""SELECT array_agg(difference ORDER BY cluster)
            FROM (SELECT cluster.predict(model, s),
                         avg({feature})::float8 - avg(avg({feature})::float8) OVER ()
                  FROM {MODEL} model, ({SOURCE}) s GROUP BY 1) means(cluster, difference)""",
    )
    overall_radius, *radii = extract_radii(fetch_plot(session), part)
    offsets = [radius - overall_radius for radius in radii]
    slope = max(offsets) / max(differences)
    assert slope > 0
    assert offsets == pytest.approx([slope * difference for difference in differences], abs=0.15)


def test_source_without_rows(session):
    assert fetch_plot(session, f"{SOURCE} LIMIT 0").get("aria-label") == "There are no rows to draw"


def test_category_that_recurs_in_features_is_drawn_once(session):
    source = """SELECT * FROM (VALUES ('none', 'none', 0), ('none', 'none', 0), ('a1', 'b1', 10),
                                      ('a2', 'b1', 20), ('a2', 'b2', 20)) t(a, b, x)"""
    model = f"cluster.fit_from($s${source}$s$, cluster.kmeans(3, scale => 'none'))"
    assert fetch_scalar(session, f"SELECT cluster.plot_faces($s${source}$s$, {model})").count("= none") == 1
