"""The sentences of cluster.report."""

import html
import re

import pytest

from backend import fetch_scalar


def fetch_report(session, source, arguments="label => 'segment'"):
    session.execute("SELECT setseed(0.5)")
    return fetch_scalar(session, f"SELECT cluster.report($s${source}$s$, {arguments})")


def extract_texts(pattern, report):
    """The text of each match of the group in `pattern`, without tags."""
    matches = re.findall(pattern, report, re.DOTALL)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", " ", match)).split()) for match in matches]


SUBSCRIBERS = """
    SELECT CASE WHEN i <= 300 THEN 1 ELSE 2 END AS segment,
           CASE WHEN i <= 300 THEN 'Monthly' ELSE 'Two year' END AS contract_type,
           CASE WHEN i <= 300 THEN i % 10 ELSE 40 + i % 10 END AS "TenureMonths",
           CASE WHEN i <= 150 OR i > 390 THEN 'Yes' ELSE 'No' END AS churn,
           CASE WHEN i <= 300 THEN 10 ELSE 70 END AS revenue
    FROM generate_series(1, 400) i
"""


def test_cards_precede_the_technical_measures(session):
    report = fetch_report(
        session, SUBSCRIBERS, "label => 'segment', describe => '{churn}', totals => '{revenue}'"
    )
    assert extract_texts(r'<ul id="findings">(.*?)</ul>', report) == [
        "Segment 2 has 25% of the rows and 70% of the revenue."
        " Churn ranges from 10% in segment 2 to 50% in segment 1."
    ]
    card = extract_texts(r'<section class="card".*?>(.*?)</section>', report)[1]
    assert card.startswith(
        "2 Two year contract type, high tenure months suggested name"
        " Size 25% (100 rows) Share of revenue 70% (7,000) Churn 10% (all rows: 40%)"
    )
    assert "Contract type is Two year As a SQL condition contract_type = 'Two year'" in card
    assert report.rindex('class="card"') < report.index("<svg") < report.index("Silhouette")


@pytest.mark.parametrize(
    ("value", "expected_rules"),
    [
        (
            "i % 3 * 10 + i % 2 * 9",
            ["X is at most 9", "X is more than 9 and at most 19", "X is more than 19"],
        ),
        ("i % 3 = 0", ["X is yes", "X is no", "X is no"]),
        (
            "date '2024-01-01' + least(i % 3, 1)",
            ["X is no later than 2024-01-01", *["X is after 2024-01-01"] * 2],
        ),
        ("(ARRAY['a', 'b', NULL])[1 + i % 3]", ["X is a", "X is b", "X is missing"]),
    ],
)
def test_rule_in_plain_language(session, value, expected_rules):
    report = fetch_report(session, f"SELECT i % 3 AS segment, {value} AS x FROM generate_series(1, 60) i")
    assert extract_texts(r"<h4>Rule</h4>(.*?)</ul>", report) == expected_rules


def test_equal_names_get_a_distinguishing_trait(session):
    source = """SELECT s AS segment, s < 3 AS a, s < 3 AS b, s = 1 OR s > 4 AS c
                FROM generate_series(1, 8) s, generate_series(1, 10)"""
    assert extract_texts(r"<h3><span>(.*?)</span>", fetch_report(session, source))[:2] == [
        "A, b, c",
        "A, b, no c",
    ]


@pytest.mark.parametrize("row_count", [300, 6000])
@pytest.mark.parametrize(
    ("position", "expected_caption"),
    [
        ("i % 3", "every segment touches or overlaps another"),
        ("2 * (i % 3)", "every segment stands apart from the others"),
        (
            "i % 3 + i % 3 / 2",
            "segment 2 stands apart from the others, while segments 0 and 1 touch or overlap",
        ),
        # A few rows of segment 2 are inside segment 0.
        (
            "CASE WHEN i % 150 = 2 THEN 0 ELSE i % 3 + i % 3 / 2 END",
            "segment 2 stands apart from the others, while segments 0 and 1 touch or overlap",
        ),
    ],
)
@pytest.mark.parametrize("other_features", ["", ", random() AS y"])
def test_caption_agrees_with_the_plot(session, row_count, position, expected_caption, other_features):
    source = f"SELECT i % 3 AS segment, {position} + random() AS x{other_features}"
    source += f" FROM generate_series(1, {row_count}) i"
    report = fetch_report(session, source)
    assert extract_texts(r"<figcaption>(.*?)</figcaption>", report) == [f"In this plot, {expected_caption}."]


def test_low_silhouette_does_not_deny_a_visible_gap(session):
    rings = """SELECT i % 2 AS segment, (1 + i % 2) * cos(i) AS x, (1 + i % 2) * sin(i) AS y
               FROM generate_series(1, 600) i"""
    assert "Low on average, although a plot shows a gap" in fetch_report(session, rings)
