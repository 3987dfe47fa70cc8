"""cluster.exemplars and cluster.keywords against their definitions, and their part of the report."""

import math

import psycopg
import pytest

from backend import connect, fetch_scalar
from clients import collect_notices
from interrupts import stop_after
from methods import METHODS

# Each topic has a direction of its own among 40 dimensions. Most of its words are its own too.
TABLES = """
    SELECT setseed(0.4);
    CREATE TABLE posts AS
    SELECT id, topic, 'post ' || id AS title, 0.5 + random() AS weight,
           ARRAY(SELECT (j % 3 = topic)::int + 0.6 * random()
                 FROM generate_series(1, 40) j)::real[] AS embedding,
           array_to_string(
               ARRAY(SELECT CASE WHEN random() < 0.6 THEN words[topic + 1][1 + (4 * random() ^ 2)::int]
                                 ELSE words[1 + (2 * random())::int][1 + (4 * random())::int] END
                     FROM generate_series(1, 4 + id % 3)), ' the ') || ' today' AS body
    FROM generate_series(1, 600) id, mod(id, 3) topic,
         (VALUES ('{{goal,match,coach,team,season},{bank,profit,share,market,tax},
                    {film,actor,award,music,star}}'::text[])) vocabulary(words);
    ALTER TABLE posts ADD PRIMARY KEY (id);
    CREATE TABLE post_model AS
    SELECT cluster.fit_from('posts', cluster.kmeans(3), features => '{embedding}') AS model
"""
MODEL = "(TABLE post_model)"

# Two clusters: the rows with x near 0 are cluster 1, and those near 10 cluster 2.
LINE_MODEL = "(SELECT cluster.fit(x, cluster.kmeans(start => '{{0},{10}}')) FROM unnest(ARRAY[0, 10]) x)"


@pytest.fixture(scope="module", autouse=True)
def _topic_tables():
    with connect() as connection:
        connection.execute(TABLES)
        yield
        connection.execute("DROP TABLE posts, post_model")


def fetch_rows(session, call, *parameters):
    return session.execute(f"SELECT * FROM cluster.{call}", parameters or None).fetchall()


def fetch_terms(session, rows, arguments=""):
    """The keywords of cluster 1 for `rows`, which are pairs of x and a text."""
    session.execute("DROP TABLE IF EXISTS notes; CREATE TEMP TABLE notes (x float8, body text)")
    session.cursor().executemany("INSERT INTO notes VALUES (%s, %s)", rows)
    keywords = fetch_rows(session, f"keywords('notes', {LINE_MODEL}, 'body'{arguments})")
    return [term for cluster, _, term, _ in keywords if cluster == 1]


@pytest.mark.parametrize(
    "method", ["kmeans(3)", "kmedoids(3)", "fcm(3, metric => 'cosine')", "agglomerative(3)"]
)
def test_exemplars_are_the_rows_of_least_distance(session, method):
    model = fetch_scalar(
        session, f"SELECT cluster.fit_from('posts', cluster.{method}, features => '{{embedding}}')"
    )
    expected = session.execute(
        "SELECT * FROM (SELECT cluster, rank() OVER (PARTITION BY cluster ORDER BY distance, id), id,"
        " distance FROM cluster.assign('posts', %s::cluster.model)) ranked WHERE rank <= 5 ORDER BY 1, 2",
        [model],
    ).fetchall()
    assert len(expected) == 15
    actual = fetch_rows(session, "exemplars('posts', %s::cluster.model)", model)
    assert actual == [(*row[:3], pytest.approx(row[3])) for row in expected]


def test_density_exemplars_are_central_and_exclude_noise(session):
    source = "SELECT x AS id, x FROM unnest(ARRAY[1, 2, 3, 4, 5, 6, 7, 50]) x"
    model = f"cluster.fit_from('{source}', cluster.dbscan(1, 2, scale => 'none'))"
    rows = fetch_rows(session, f"exemplars('{source}', {model}, n => 3)")
    assert rows == [(1, 1, 4, 0), (1, 2, 3, 1), (1, 3, 5, 1)]
    assert len(fetch_rows(session, f"exemplars('{source}', {model}, n => 100)")) == 7


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_has_exemplars_and_keywords(session, method):
    columns = f"features => '{{{','.join(method.columns)}}}'"
    model = fetch_scalar(session, f"SELECT cluster.fit_from('sample', {method.default_sql}, {columns})")
    clusters = dict(
        session.execute("SELECT id, cluster FROM cluster.assign('sample', %s::cluster.model)", [model])
    )
    exemplars = fetch_rows(session, "exemplars('sample', %s::cluster.model, n => 2)", model)
    assert {row[0] for row in exemplars} == set(clusters.values()) - {0}
    assert all(clusters[key] == cluster and distance >= 0 for cluster, _, key, distance in exemplars)
    labels = f"('{{{','.join(str(clusters[key]) for key in sorted(clusters))}}}'::text[])[id]"
    source = f"SELECT *, 'group' || {labels} AS body FROM sample"
    keywords = fetch_rows(session, "keywords(%s::text, %s::cluster.model, 'body')", source, model)
    # A cluster that has every row is not distinctive.
    expected = sorted(set(clusters.values()) - {0}) if len(set(clusters.values())) > 1 else []
    assert [row[:3] for row in keywords] == [(cluster, 1, f"group{cluster}") for cluster in expected]


@pytest.mark.parametrize(("key", "key_type"), [("title", "text"), ("md5(title)::uuid", "uuid")])
def test_exemplars_return_any_key_type(session, key, key_type):
    source = f"SELECT {key} AS id, embedding FROM posts"
    expected = session.execute(
        f"SELECT cluster, rank, {key}, distance FROM cluster.exemplars('posts', {MODEL})"
        " JOIN posts USING (id) ORDER BY 1, 2"
    ).fetchall()
    assert fetch_rows(session, f"exemplars('{source}', {MODEL}, key_type => NULL::{key_type})") == expected


def test_exemplars_break_ties_by_key_and_omit_unusable_rows(session):
    values = "(NULL, 0, 1), (9, 0, 1), (10, 0, 1), (1, 0, 0), (2, NULL, 1), (3, 1, 1)"
    source = f"SELECT * FROM (VALUES {values}) v(id, x, w)"
    notices = collect_notices(session)
    rows = fetch_rows(session, f"exemplars('{source}', {LINE_MODEL}, weight => 'w')")
    assert [key for _, _, key, _ in rows] == [9, 10, None, 3]
    assert len(notices) == 1


@pytest.mark.parametrize("weight", ["1", "weight"])
def test_keyword_scores_match_definition(session, weight):
    expected = session.execute(
        f"""WITH labeled AS (SELECT cluster, body, {weight}::float8 AS w
                             FROM cluster.assign('posts', {MODEL}) JOIN posts USING (id)),
                 terms AS (SELECT cluster, lexeme, sum(w) AS w
                           FROM labeled, unnest(to_tsvector('english', body)) GROUP BY 1, 2),
                 shares AS (SELECT cluster, lexeme,
                                   w / (SELECT sum(w) FROM labeled WHERE cluster = terms.cluster) AS p,
                                   sum(w) OVER (PARTITION BY lexeme) / (SELECT sum(w) FROM labeled) AS q
                            FROM terms)
            SELECT cluster, lexeme, p * ln(p / q) FROM shares WHERE p > q * 1.000001 ORDER BY 1, 3 DESC, 2"""
    ).fetchall()
    assert len(expected) >= 15
    source = f"SELECT embedding, body, {weight} AS w FROM posts"
    actual = fetch_rows(session, f"keywords('{source}', {MODEL}, 'body', 100, 'english', weight => 'w')")
    assert [(row[0], *row[2:]) for row in actual] == [(*row[:2], pytest.approx(row[2])) for row in expected]
    first_two = fetch_rows(session, f"keywords('{source}', {MODEL}, 'body', 2, 'english', weight => 'w')")
    assert first_two == [row for row in actual if row[1] <= 2]


@pytest.mark.parametrize(
    "call",
    ["exemplars('{}', {}, n => 50, weight => 'weight')", "keywords('{}', {}, 'body', weight => 'weight')"],
)
def test_row_order_and_threads_change_nothing(session, call):
    expected = fetch_rows(session, call.format("posts", MODEL))
    session.execute("SET cluster.threads = 1")
    assert fetch_rows(session, call.format("SELECT * FROM posts ORDER BY md5(title)", MODEL)) == expected


def test_term_is_the_most_frequent_spelling_in_the_cluster(session):
    rows = [(0, "Universities"), (0, "Universities"), (0, "university university university")]
    rows += [(10, "universe")] * 4 + [(10, "planet")]
    assert fetch_terms(session, rows) == ["Universities"]


def test_configuration_selects_stop_words_and_stems(session):
    rows = [(0, "und Häuser"), (0, "Haus Häuser"), (10, "Auto")]
    assert fetch_terms(session, rows, ", configuration => 'german'") == ["Häuser"]
    assert fetch_terms(session, rows, ", configuration => 'simple'") == ["Häuser", "Haus", "und"]
    session.execute("SET default_text_search_config = 'german'")
    assert fetch_terms(session, rows) == ["Häuser"]


def test_numbers_addresses_and_word_parts_are_not_terms(session):
    notices = collect_notices(session)
    text = f"2004 3.5 ann@example.com <em>hi-tech</em> mp3 {'x' * 5000}"
    assert fetch_terms(session, [(0, text), (10, "other")]) == ["hi-tech", "mp3"]
    assert not [notice for notice in notices if "too long" in notice]


def test_null_text_is_not_counted_but_empty_text_is(session):
    for text, score in [(None, math.log(2)), ("", math.log(1.5) / 2)]:
        fetch_terms(session, [(0, "apple"), (0, text), (10, "pear")])
        rows = fetch_rows(session, f"keywords('notes', {LINE_MODEL}, 'body')")
        assert rows[0] == (1, 1, "apple", pytest.approx(score))


def test_long_text_is_not_split_within_a_word(session):
    assert fetch_terms(session, [(0, "pineapple " * 20_000 + "mango"), (10, "é" * 40_000)]) == [
        "mango",
        "pineapple",
    ]


def test_empty_source_has_no_rows(session):
    source = "SELECT * FROM posts WHERE false"
    assert fetch_rows(session, f"exemplars('{source}', {MODEL})") == []
    assert fetch_rows(session, f"keywords('{source}', {MODEL}, 'body')") == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("keywords('posts', {}, 'bodies')", 'column "bodies" specified in "text" does not exist'),
        ("keywords('posts', {}, 'topic')", '"topic" specified in "text" must have a text type, not integer'),
        ("keywords('posts', {}, NULL)", '"text"'),
        ("keywords('posts', {}, 'body', 0)", '"n"'),
        ("keywords('posts', {}, 'body', configuration => 1)", "configuration with OID 1 does not exist"),
        ("exemplars('posts', {}, n => -1)", '"n"'),
        ("report('posts', {}, configuration => 'english')", '"configuration" requires "text"'),
    ],
)
def test_invalid_arguments_are_named(session, call, message):
    with pytest.raises(psycopg.Error, match=message) as raised:
        fetch_rows(session, call.format(MODEL))
    assert not isinstance(raised.value, psycopg.InternalError)


def test_vocabulary_over_the_budget_gives_the_same_keywords(session):
    session.execute(
        "CREATE TEMP TABLE notes AS SELECT id % 2 * 10 AS x, concat_ws(' ', 'a' || id, 'b' || id % 3000,"
        " 'c' || id % 14, 'd' || id % 5) AS body FROM generate_series(1, 40000) id"
    )
    call = f"keywords('notes', {LINE_MODEL}, 'body', 30, 'simple')"
    count_scans = "SELECT pg_stat_get_xact_numscans('notes'::regclass)"
    with session.transaction():
        initial_count = fetch_scalar(session, count_scans)
        expected = fetch_rows(session, call)
        assert fetch_scalar(session, count_scans) == initial_count + 1
        session.execute("SET cluster.max_memory = '4MB'")
        assert fetch_rows(session, call) == expected
        assert fetch_scalar(session, count_scans) > initial_count + 2


def test_keywords_of_one_long_text_can_be_canceled(session, observer):
    source = "SELECT 0 AS x, repeat(''a few words '', 5000000) AS body"
    statement = f"SELECT FROM cluster.keywords('{source}', {LINE_MODEL}, 'body')"
    result = stop_after(session, observer, statement, "timeout", 0.3)
    assert (result.sqlstate, result.seconds < 2) == ("57014", True)


def test_terms_are_returned_in_the_database_encoding(observer, open_session):
    observer.execute("CREATE DATABASE topics_euc_jp ENCODING 'EUC_JP' LOCALE 'C' TEMPLATE template0")
    try:
        session = open_session("topics_euc_jp")
        session.execute("CREATE EXTENSION pg_clustering")
        assert fetch_terms(session, [(0, "日本"), (10, "other")]) == ["日本"]
        report = fetch_scalar(session, f"SELECT cluster.report('notes', {LINE_MODEL}, text => 'body')")
        assert report.count("&#26085;&#26412;") == 2
    finally:
        observer.execute("DROP DATABASE topics_euc_jp WITH (FORCE)")


def test_report_shows_keywords_and_exemplars(session):
    keywords = [
        row[2] for row in fetch_rows(session, f"keywords('posts', {MODEL}, 'body', 8)") if row[0] == 1
    ]
    keys = [str(row[2]) for row in fetch_rows(session, f"exemplars('posts', {MODEL}, n => 3)") if row[0] == 1]
    report = fetch_scalar(session, f"SELECT cluster.report('posts', {MODEL}, text => 'body')")
    assert ", ".join(keywords) in report
    assert fetch_scalar(session, f"SELECT body FROM posts WHERE id = {keys[0]}") in report
    assert f"Typical rows: {', '.join(keys)}" in fetch_scalar(
        session, f"SELECT cluster.report('posts', {MODEL})"
    )


def test_report_of_scalar_features_discloses_no_rows(session):
    model = "cluster.fit_from('sample', cluster.kmeans(3))"
    assert "Typical rows" not in fetch_scalar(session, f"SELECT cluster.report('sample', {model})")


def test_report_escapes_texts_and_keys(session):
    source = "SELECT '<i>' || id AS id, embedding, '<script>' || body AS body FROM posts"
    report = fetch_scalar(session, f"SELECT cluster.report(%s::text, {MODEL}, text => 'body')", source)
    assert ("<i>" in report, "<script>" in report, report.count("&lt;script&gt;")) == (False, False, 9)


def test_report_requires_no_privilege_on_the_key(session):
    with session.transaction(force_rollback=True):
        session.execute(
            "CREATE ROLE topic_reader; GRANT SELECT (embedding) ON posts TO topic_reader;"
            " GRANT SELECT ON post_model TO topic_reader; SET ROLE topic_reader"
        )
        assert "Typical rows" not in fetch_scalar(session, f"SELECT cluster.report('posts', {MODEL})")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            fetch_rows(session, f"keywords('posts', {MODEL}, 'body')")
