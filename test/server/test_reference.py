"""docs/reference.md names every public function with its arguments and result columns, and nothing else."""

import re
from collections import defaultdict

from clients import ROOT

PAGE = (ROOT / "docs/reference.md").read_text()

# A function is public unless it serves a type, an aggregate, the planner or another function.
PUBLIC_FUNCTIONS = """
    SELECT proname, proargnames,
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = result.typrelid)
    FROM pg_proc JOIN pg_type result ON result.oid = prorettype
    WHERE pronamespace = 'cluster'::regnamespace
      AND proname NOT IN ('measure_pair', 'stable_identity', 'category_code', 'category_digits',
                          'feature_code')
      AND pg_proc.oid NOT IN (
        SELECT unnest(ARRAY[typinput, typoutput, typreceive, typsend]) FROM pg_type
        UNION SELECT unnest(ARRAY[aggtransfn, aggfinalfn, aggcombinefn]) FROM pg_aggregate
        UNION SELECT castfunc FROM pg_cast
        UNION SELECT prosupport FROM pg_proc UNION SELECT evtfoid FROM pg_event_trigger)
"""


def extract_names(text):
    """The names in code spans, less their defaults."""
    spans = re.findall(r"`(.*?)`", text)
    return {name for span in spans for name in re.findall(r"\w+", re.sub(r"=> [^,]*", "", span))}


def read_documented_functions():
    groups = {
        name: extract_names(cell) for name, cell in re.findall(r"^\| \*(\w+)\* \|(.*?)\|", PAGE, re.MULTILINE)
    }
    return {
        function: extract_names(cells).union(*(groups[name] for name in re.findall(r"\*(\w+)\*", cells)))
        for function, cells in re.findall(r"^\| \[`(\w+)`\]\(.*?\) \|(.*)", PAGE, re.MULTILINE)
    }


def test_index_agrees_with_catalog(session):
    actual = defaultdict(set)
    for function, arguments, columns in session.execute(PUBLIC_FUNCTIONS):
        actual[function].update(arguments, columns)
    assert read_documented_functions() == actual
