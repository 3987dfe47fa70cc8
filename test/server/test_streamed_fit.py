"""A fit in passes depends only on the multiset of rows, sees all of them, and keeps its model out of logs."""

import re

import psycopg
import pytest

from backend import connect, fetch_scalar

ROW_COUNT = 60_000
TABLES = f"""
    CREATE TABLE stream AS
    SELECT id, id % 3 * 5 + hashint4(id) % 1000 / 997::float8 AS a,
           id % 2 * 5 + hashint4(-id) % 1000 / 991::float8 AS b,
           CASE WHEN id % 10 > 0 THEN exp(hashint4(3 * id) % 1000 / 200::float8) END AS skewed,
           1.7e15 + id % 3 * 100 + id % 17 AS instant,
           CASE WHEN id % 3000 = 0 THEN 'rare ' || id ELSE 'kind ' || id % 2 END AS kind,
           CASE WHEN id % 3000 = 1 THEN id ELSE id % 3 END AS code, id % 7 / 3::float8 AS w
    FROM generate_series(1, {ROW_COUNT}) id;
    CREATE TABLE shuffled_stream WITH (parallel_workers = 2) AS SELECT * FROM stream ORDER BY md5(id::text);
    ANALYZE stream, shuffled_stream
"""
SERIAL = "SET max_parallel_workers_per_gather = 0"
PARALLEL = "SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0"
# A smaller budget leaves no memory for a parallel worker.
WORKER_BUDGET = "SET cluster.max_memory = '3600kB'"
LOG_PLANS = (
    "LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; SET auto_explain.log_level = notice;"
    "SET auto_explain.log_nested_statements = on; SET auto_explain.log_verbose = on"
)


@pytest.fixture(scope="module", autouse=True)
def _streams():
    with connect() as connection:
        connection.execute(TABLES)
        yield
        connection.execute("DROP TABLE stream, shuffled_stream")


@pytest.fixture(autouse=True)
def _small_budget(session):
    session.execute("SET cluster.max_memory = '3MB'")


def fit_streamed(session, source, method, arguments=""):
    """Returns the model as JSON."""
    model, path = session.execute(
        f"SELECT m::jsonb, path FROM cluster.fit_from(%s, cluster.{method}{arguments}) m, cluster.info(m)",
        [source],
    ).fetchone()
    assert path == "streamed"
    return model


@pytest.mark.parametrize(
    ("method", "features"),
    [
        ("kmeans(4)", "a,b"),
        ("kmeans(6, scale => 'robust', transform => 'auto', missing => 'mean')", "a,b,skewed"),
        ("kmeans(3, metric => 'cosine')", "a,b"),
        ("kmeans(3, metric => 'mahalanobis')", "a,b,instant"),
        ("kmeans(4, scale => 'range', categorical => '{code}')", "a,kind,code"),
        ("fcm(4, fuzziness => 1.7)", "a,b,kind"),
        ("pcm(3)", "a,b,code"),
        ("gustafson_kessel(3)", "a,b,code"),
        ("gath_geva(3)", "a,b,code"),
        ("em(4, missing => 'marginalize')", "a,skewed,kind"),
        ("em(3, covariance => 'diagonal', distributions => '{\"code\": \"poisson\"}')", "b,instant,code"),
    ],
)
def test_model_is_independent_of_row_order_and_workers(session, method, features):
    arguments = f", features => '{{{features}}}', weight => 'w'"
    session.execute(f"{SERIAL}; {WORKER_BUDGET}")
    expected = fit_streamed(session, "stream", method, arguments)
    session.execute(PARALLEL)
    assert fit_streamed(session, "shuffled_stream", method, arguments) == expected


def test_assign_and_refresh_number_clusters_of_equal_size_alike(session):
    """The six clusters are id % 6."""
    call = "'SELECT id, ARRAY[a, b, a, b, a, b, a, b, a, b] AS x FROM {}', cluster.kmeans(6), key => 'id'"
    session.execute(f"{SERIAL}; SET cluster.max_memory = '10MB'")
    session.execute(f"CREATE TEMP TABLE expected AS SELECT * FROM cluster.assign({call.format('stream')})")
    session.execute(PARALLEL)
    shuffled_call = call.format("shuffled_stream")
    count_equal = "SELECT count(*) FROM expected JOIN {} USING (id, cluster)"
    assert fetch_scalar(session, count_equal.format(f"cluster.assign({shuffled_call})")) == ROW_COUNT
    with session.transaction(force_rollback=True):
        refresh = f"cluster.refresh('stream_segments', {shuffled_call})"
        assert fetch_scalar(session, f"SELECT (cluster.info(model)).path FROM {refresh}") == "streamed"
        assert fetch_scalar(session, count_equal.format("stream_segments")) == ROW_COUNT


# Half of the rows are one point, and three are far from all others.
UNEVEN_ROWS = """
    SELECT id, ARRAY[CASE WHEN id % 20000 = 7 THEN 1e5 + id / 1e3 WHEN id % 2 = 0 THEN 50
                          WHEN id % 4 = 1 THEN a ELSE 100 + a END] AS x
    FROM stream
"""


def test_overview_is_independent_of_grouping_and_keeps_frequent_row(session):
    method = "cluster.kmeans(4, scale => 'none')"
    first_model = (
        f"SELECT cluster.first_model(cluster.merge(part), {method})::jsonb FROM ("
        f"SELECT cluster.overview(x, {method}, 1, 2000) FROM ({UNEVEN_ROWS}) r GROUP BY {{}}) parts(part)"
    )
    model = fetch_scalar(session, first_model.format("id > 0"))
    assert fetch_scalar(session, first_model.format("id % 6")) == model
    assert fetch_scalar(session, first_model.format("id / 7000")) == model
    assert model["clusters"][0]["size"] == pytest.approx(ROW_COUNT / 2, rel=0.01)
    assert model["clusters"][0]["center"] == [50]
    assert model["clusters"][3]["center"][0] > 1e5


def test_sampling_plan_draws_all_far_outliers(session):
    session.execute("RESET cluster.max_memory")
    method = "cluster.kmeans(4, scale => 'none')"
    plan = f"SELECT cluster.sampling_plan(cluster.overview(x, {method}, 1, 2000)) FROM ({UNEVEN_ROWS}) r"
    sizes = fetch_scalar(
        session,
        f"SELECT ARRAY(SELECT size FROM cluster.clusters(cluster.first_model(cluster.sample(x, ({plan}), 1),"
        f" {method}))) FROM ({UNEVEN_ROWS}) r",
    )
    assert (sizes[0], sizes[3]) == (ROW_COUNT / 2, 3)
    even_plan = f"SELECT cluster.sampling_plan(cluster.overview(ARRAY[a, b], {method}, 1, 2000)) FROM stream"
    assert fetch_scalar(session, even_plan) is None


def test_scaling_is_exact_despite_large_offset(session):
    mean, stddev = session.execute(
        "SELECT avg(instant)::float8, stddev_pop(instant)::float8 FROM stream"
    ).fetchone()
    feature = fit_streamed(session, "SELECT instant, a, b FROM stream", "kmeans(2)")["features"][0]
    assert feature["offset"] == pytest.approx(mean, abs=0.25, rel=0)
    assert 1 / feature["factor"] == pytest.approx(stddev, rel=1e-12)


@pytest.mark.parametrize("method", ["kmeans", "fcm", "em"])
def test_levels_come_from_all_rows(session, method):
    model = fit_streamed(
        session, "SELECT kind, code, a FROM stream", f"{method}(2, categorical => '{{code}}')"
    )
    for feature in model["features"][:2]:
        expected = fetch_scalar(session, f"SELECT array_agg(DISTINCT {feature['name']}) FROM stream")
        assert sorted(feature["levels"]) == sorted(expected)


def test_sql_equality_gives_levels_of_fit_in_memory(session):
    source = (
        "SELECT a, (CASE WHEN id % 5 = 0 THEN upper(kind) ELSE kind END)::citext AS kind,"
        " 9007199254740992 + code AS code FROM stream"
    )
    method = "kmeans(2, categorical => '{code}')"
    with session.transaction(force_rollback=True):
        session.execute("CREATE EXTENSION IF NOT EXISTS citext")
        streamed = fit_streamed(session, source, method)["features"]
        session.execute("RESET cluster.max_memory")
        in_memory = fetch_scalar(session, f"SELECT cluster.fit_from(%s, cluster.{method})::jsonb", source)[
            "features"
        ]
    assert [len(feature["levels"]) for feature in streamed[1:]] == [22, 22]
    for actual, expected in zip(streamed[1:], in_memory[1:], strict=True):
        assert (actual["levels"], actual.get("aliases")) == (expected["levels"], expected.get("aliases"))


def test_feature_with_one_row_of_third_value_is_not_binary(session):
    source = "SELECT CASE id WHEN 777 THEN 0.5 ELSE id % 2 END AS almost_flag, a, b FROM stream"
    assert "levels" not in fit_streamed(session, source, "em(2)")["features"][0]


def test_category_limit_counts_all_rows(session):
    source = "SELECT a, b, CASE WHEN id <= {} THEN 'rare ' || id ELSE 'common' END AS kind FROM stream"
    assert len(fit_streamed(session, source.format(999), "kmeans(2)")["features"][2]["levels"]) == 1000
    with pytest.raises(psycopg.errors.DatatypeMismatch, match=f"1001 distinct values in {ROW_COUNT} rows"):
        fit_streamed(session, source.format(1000), "kmeans(2)")


def test_plans_are_parallel_and_show_no_model(session):
    plans = []
    session.add_notice_handler(lambda notice: plans.append(notice.message_primary))
    session.execute(f"{PARALLEL}; {WORKER_BUDGET}; {LOG_PLANS}")
    session.execute("SELECT cluster.fit_from('shuffled_stream', cluster.kmeans(2), features => '{a,b,kind}')")
    passes = [plan for plan in plans if re.search(r"Query Text: SELECT cluster\.(sample|binary_step)", plan)]
    assert len(passes) >= 2
    for plan in passes:
        assert "Partial Aggregate" in plan
        assert "rare" not in plan
        assert "\\x" not in plan


def test_error_context_of_step_shows_no_model(session):
    session.execute(
        "CREATE FUNCTION pg_temp.cancel_in_step() RETURNS boolean LANGUAGE plpgsql STABLE AS $$"
        " DECLARE context text; BEGIN GET DIAGNOSTICS context = PG_CONTEXT;"
        " IF context LIKE '%cluster.binary_step(%' THEN"
        " PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(30); END IF;"
        " RETURN true; END $$"
    )
    with pytest.raises(psycopg.errors.QueryCanceled) as error:
        fit_streamed(session, "SELECT a, b, kind FROM stream WHERE pg_temp.cancel_in_step()", "kmeans(2)")
    assert "cluster.binary_step(" in error.value.diag.context
    assert "rare" not in error.value.diag.context


def test_pass_runs_serially_if_a_worker_exceeds_the_budget(session):
    session.execute(f"{PARALLEL}; {WORKER_BUDGET}")
    source = "SELECT a, b, kind FROM shuffled_stream"
    expected = fit_streamed(session, source, "kmeans(3)")
    with session.transaction(force_rollback=True):
        session.execute(
            "CREATE FUNCTION fail_in_worker(id int) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE"
            f" AS $$ BEGIN IF pg_backend_pid() = {session.info.backend_pid} THEN RETURN true; END IF;"
            " IF current_query() LIKE '%cluster.s%' THEN RAISE out_of_memory; END IF; RETURN true; END $$"
        )
        assert fit_streamed(session, f"{source} WHERE fail_in_worker(id)", "kmeans(3)") == expected
