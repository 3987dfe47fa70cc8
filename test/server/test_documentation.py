"""The SQL in the README and in docs/ runs, and their links work."""

import re

import pytest

from clients import ROOT, run_psql

README = ROOT / "README.md"


def extract_sql(page):
    return "".join(re.findall(r"^ *```sql\n(.*?)^ *```$", page.read_text(), re.DOTALL | re.MULTILINE))


PAGES = [README, *(page for page in sorted(ROOT.glob("docs/*.md")) if extract_sql(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_sql_runs(page, new_database, tmp_path):
    script, database = extract_sql(page), new_database()
    assert script
    if not re.search(r"CREATE EXTENSION (IF NOT EXISTS )?pg_clustering", script, re.IGNORECASE):
        run_psql(database, "CREATE EXTENSION pg_clustering")
    # The README has to stand on its own.
    if page != README:
        run_psql(database, (ROOT / "test/demo/customers.sql").read_text())
    run_psql(database, script, tmp_path)


def extract_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_resolve():
    for page in [README, *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in extract_anchors(target), f"{page.name}: {path}#{anchor}"
