"""Which columns become features, which becomes the key, and which are rejected."""

import psycopg
import pytest

from backend import connect, fetch_scalar
from clients import collect_notices
from column_queries import capture_error

# The two groups `g` differ only in `spend`. `noise` is uniform on [0, 1).
TABLES = """
    CREATE SCHEMA classification;
    SET search_path = classification;
    CREATE TABLE base AS
    SELECT i, abs(hashint4(i)) % 2 AS g, abs(hashint4(i)) % 2 * 6 + abs(hashint4(-i)) % 997 / 997.0 AS spend,
           abs(hashint4(3 * i + 7000)) % 991 / 991::float8 AS noise
    FROM generate_series(1, 600) i;
    CREATE TABLE shops (shop int PRIMARY KEY);
    INSERT INTO shops VALUES (0), (1), (2);
    CREATE TABLE sales (
        sale int PRIMARY KEY, shop int REFERENCES shops, a serial, b bigint GENERATED ALWAYS AS IDENTITY,
        token uuid DEFAULT gen_random_uuid(), spend float8, visits int DEFAULT 3);
    INSERT INTO sales (sale, shop, spend) SELECT i, i % 3, spend FROM base;
    CREATE VIEW renamed AS SELECT sale AS p, shop AS q, a AS r, spend, visits FROM sales;
    CREATE MATERIALIZED VIEW nested AS SELECT * FROM renamed
"""
IDENTIFIER_NAMES = (
    "CustomerID,customerId,customerid,Customer ID,id_customer,idcustomer,CUST_ID,Id,customer_id_x,id2,"
    "IDNumber,index,Unnamed: 0,Unnamed: 0.1,__index_level_0__,level_0,_c0,...1, ,#,No.,RowNumber,rownum,"
    "row_index,ogc_fid,gid,objectid,geonameid,user_uuid,OrderGUID,customer_key,CustomerKey,pk,fk_shop,"
    "invoice_no,InvoiceNo,invoiceno,Member_number,account_num,kunden_nr,price_id,created_by_id,SKU,\ufeffid,"
    "USUBJID,hhid,txid,imdbid,l_suppkey,fkcustomer"
)
MEASUREMENT_NAMES = (
    "paid,valid,humid,amountpaid,uric_acid,grid,bid,idle_time,width,price_index,cons_price_idx,"
    "number_of_children,no_of_rooms,num_orders,orders_number,atomic_number,week_no,NO2,"
    "key_presses,turkey,monkey,casino,id_count,has_id,spend_per_id,level_1,x,column1,Größe,%,+/-,num_sku"
)


@pytest.fixture(scope="module", autouse=True)
def _classified_tables():
    with connect() as connection:
        connection.execute(TABLES)
        yield
        connection.execute("DROP SCHEMA classification CASCADE")


@pytest.fixture(autouse=True)
def _search_path(session):
    session.execute("SET search_path = classification")


def get_features(session, source, method="kmeans(2)", arguments=""):
    query = f"SELECT features FROM cluster.info(cluster.fit_from(%s, cluster.{method}{arguments}))"
    return session.execute(query, [source]).fetchone()[0]


def compute_rand_index(session, source, method="kmeans(2)", arguments=""):
    """The adjusted Rand index against `g`, for a source whose key is `i`."""
    return session.execute(
        "SELECT (cluster.agreement(g, cluster)).adjusted_rand "
        f"FROM cluster.assign(%s, cluster.{method}{arguments}) JOIN base ON i = id",
        [source],
    ).fetchone()[0]


@pytest.mark.parametrize("value", ["i", "i / 2", "'c' || i"])
def test_identifier_names_are_omitted(session, value):
    kept = [
        name
        for name in IDENTIFIER_NAMES.split(",")
        if get_features(session, f'SELECT {value} AS "{name}", spend FROM base') != ["spend"]
    ]
    assert kept == []


def test_measurement_names_are_features(session):
    # The values are distinct, as those of an identifier would be.
    omitted = [
        name
        for name in MEASUREMENT_NAMES.split(",")
        if get_features(session, f'SELECT i * i AS "{name}", spend FROM base') != [name, "spend"]
    ]
    assert omitted == []


def test_rn_is_a_row_number_only_as_an_integer(session):
    assert get_features(session, "SELECT noise AS rn, spend FROM base") == ["rn", "spend"]
    assert get_features(session, "SELECT i AS rn, spend FROM base") == ["spend"]


def test_default_headers_of_all_columns_are_features(session):
    assert get_features(session, "SELECT noise AS _c0, spend AS _c1 FROM base") == ["_c0", "_c1"]


def test_possible_identifier_is_rejected_only_if_distinct(session):
    assert "appears to be an identifier" in capture_error(session, "SELECT i * i AS phone, spend FROM base")
    assert get_features(session, "SELECT g AS phone, g AS education_num FROM base") == [
        "phone",
        "education_num",
    ]


@pytest.mark.parametrize("relation", ["sales", "renamed", "nested"])
def test_catalog_identifiers_are_omitted(session, relation):
    expected = ["spend", "visits"]
    assert get_features(session, relation) == expected
    assert get_features(session, f"SELECT * FROM (SELECT * FROM {relation} OFFSET 0) s") == expected
    aggregate = f"SELECT (cluster.info(cluster.fit(t, cluster.kmeans(2)))).features FROM {relation} t"
    assert fetch_scalar(session, aggregate) == expected


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM cluster.assign('renamed', cluster.kmeans(2), key => 'p', group_by => '{visits}')",
        "SELECT * FROM cluster.choose_k('renamed', cluster.kmeans(), '{2,3}')",
        "SELECT cluster.fit(t, cluster.kmeans(2)) FROM renamed t GROUP BY q",
        "SELECT cluster.label(t, cluster.kmeans(2)) OVER (PARTITION BY q) FROM renamed t",
        "SELECT cluster.quality(t, 1 + (spend > 3)::int) FROM renamed t GROUP BY q",
    ],
)
def test_one_notice_names_the_identifiers(session, query):
    notices = collect_notices(session)
    session.execute(query)
    session.execute("SELECT")
    (notice,) = (notice for notice in notices if "identifier" in notice)
    assert '"q" and "r"' in notice


def test_features_and_options_override_the_name(session):
    source = "SELECT g AS store_id, spend FROM base"
    expected = ["store_id", "spend"]
    assert get_features(session, source, arguments=", features => '{store_id,spend}'") == expected
    assert get_features(session, source, "kmeans(2, categorical => '{store_id}')") == expected
    assert '"store_id"' in capture_error(session, "SELECT g AS store_id FROM base")


@pytest.mark.parametrize("key_type", ["int", "float8", "numeric(9, 1)"])
@pytest.mark.parametrize("arguments", ["", ", exclude => '{CustomerID}'", ", features => '{spend}'"])
def test_unique_identifier_is_the_key(session, key_type, arguments):
    source = f'SELECT i % 9 AS store_id, i::{key_type} AS "CustomerID", spend FROM base'
    assert compute_rand_index(session, source, arguments=arguments) == 1


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("i - 1 AS index, i AS user_id", '"index" and "user_id"'),
        ("i AS index, 'u' || i AS user_id", "key => 'index' or key => 'user_id' with key_type => NULL::text"),
        ("i / 2 AS user_id", 'duplicates or NULLs in "user_id"'),
        ("nullif(i, 7) AS user_id", 'duplicates or NULLs in "user_id"'),
        ("i + 0.5 AS user_id", "key_type => NULL::text"),
    ],
)
def test_unusable_key_is_rejected(session, columns, expected):
    assert expected in capture_error(session, f"SELECT {columns}, spend FROM base", function="assign")


def test_refresh_finds_the_key(session):
    source = "SELECT i AS user_id, i % 9 AS store_id, spend FROM base"
    for _ in range(2):
        session.execute("SELECT FROM cluster.refresh('segments', %s, cluster.kmeans(2))", [source])
    joined = "SELECT (cluster.agreement(g, cluster)).adjusted_rand FROM segments JOIN base ON i = user_id"
    assert fetch_scalar(session, joined) == 1


@pytest.mark.parametrize("value", ["i", "5000 - i", "i + i / 5", "greatest(i, 2)"])
def test_enumeration_is_rejected(session, value):
    source = f"SELECT {value} AS n, spend FROM base"
    error = capture_error(session, source)
    assert all(part in error for part in ('"n"', '"exclude"', '"features"'))
    assert get_features(session, source, arguments=", features => '{n,spend}'") == ["n", "spend"]


@pytest.mark.parametrize("value", ["i / 3", "3 * i", "i::float8", "(600 * noise)::int"])
def test_sorted_measurement_is_a_feature(session, value):
    assert get_features(session, f"SELECT {value} AS n, spend FROM base ORDER BY 1") == ["n", "spend"]


def test_streamed_fit_classifies_columns(session):
    session.execute("SET cluster.max_memory = '3MB'")
    source = "SELECT i AS user_id, {} AS n, sin(i) AS a FROM generate_series(1, 80000) i"
    assert "enumerate the rows" in capture_error(session, source.format("i"))
    query = "SELECT features, path FROM cluster.info(cluster.fit_from(%s, cluster.kmeans(2)))"
    measured = source.format("abs(hashint4(i)) % 80000")
    assert session.execute(query, [measured]).fetchone() == (["n", "a"], "streamed")


@pytest.mark.parametrize(
    ("name", "is_category"),
    [
        *((name, True) for name in ("zip_code", "ZIP", "PostalCode", "billing_postcode", "plz", "zip5")),
        *((name, True) for name in ("Region", "Channel", "payment_type", "status_code")),
        *((name, False) for name in ("orders_by_region", "visits_channel", "region_size", "prototype")),
        *((name, False) for name in ("zip_population", "income_by_zip", "gzip", "zipper")),
    ],
)
def test_code_is_a_category(session, name, is_category):
    source = f'SELECT (ARRAY[2134, 10001, 94105])[1 + i % 3] AS "{name}", spend FROM base'
    query = "SELECT share IS NOT NULL FROM cluster.centers(cluster.fit_from(%s, cluster.kmeans(1))) LIMIT 1"
    assert session.execute(query, [source]).fetchone()[0] == is_category


def test_declared_type_overrides_a_code_name(session):
    query = """SELECT share IS NULL FROM cluster.centers(cluster.fit_from(
        'SELECT i % 3 AS zip FROM base', cluster.kmeans(1, feature_types => '{"zip": "numeric"}')))"""
    assert fetch_scalar(session, query)


def test_postal_code_with_too_many_values_is_rejected(session):
    assert "too many" in capture_error(session, "SELECT 10000 + 7 * i AS zip, spend FROM base")
    assert get_features(session, "SELECT '0213' || g AS zip FROM base") == ["zip"]


DAY = "date '2020-01-01' + i"
INSTANT = "timestamp '2020-01-01' + i * interval '1501 minutes'"
AMOUNT = "(i - 100) * 12.25"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *(
            (DAY, f"to_char({DAY}, '{pattern}')")
            for pattern in ("YYYY-MM-DD", "DD.MM.YYYY", "FMMM/FMDD/YYYY", "DD-MM-YY", "Mon DD, YYYY")
        ),
        *(
            (INSTANT, f"to_char({INSTANT}, '{pattern}')")
            for pattern in ('YYYY-MM-DD"T"HH24:MI:SS', "DD/MM/YYYY HH24:MI", "MM/DD/YYYY HH12:MI AM")
        ),
        (DAY, f"to_char({DAY}, 'DDMonYYYY')"),
        *(
            (f"date_trunc('month', {DAY})::date", f"to_char({DAY}, '{pattern}')")
            for pattern in ("YYYY-MM", "YYYY/MM", "MM/YYYY", "Mon YYYY", "FMMonth YYYY")
        ),
        ("2000 + i + 0.11", "2000 + i || '.11'"),
        (f"({INSTANT})::time", f"({INSTANT})::time::text"),
        ("nullif(i, 5)", "coalesce(nullif(i, 5)::text, ' ')"),
        ("nullif(g, 0)", "coalesce(nullif(g, 0)::text, 'NA')"),
        (AMOUNT, f"translate(to_char({AMOUNT}, 'FM9,990.00'), '.,', ',.')"),
        (AMOUNT, f"to_char({AMOUNT}, 'FM$9,990.00')"),
        (AMOUNT, f"to_char({AMOUNT}, 'FM9990.00MI')"),
        ("i * 1e-9", "i || 'e-9'"),
    ],
)
def test_error_gives_a_cast_that_restores_the_values(session, value, text):
    source = f'SELECT {text} AS "My column", {value} AS expected FROM base'
    error = capture_error(session, source, arguments=", features => '{My column}'")
    cast = error.split("Cast the column with ")[1].split(", or list it")[0]
    assert fetch_scalar(session, f"SELECT bool_and({cast} IS NOT DISTINCT FROM expected) FROM ({source}) s")


def test_ambiguous_formats_give_both_casts(session):
    error = capture_error(session, "SELECT '0' || 1 + g || '/03/2020' AS d, 1 + g || ',234' AS n FROM base")
    assert all(part in error for part in ("'DD/MM/YYYY'", "'MM/DD/YYYY'", "replace(", "translate("))


@pytest.mark.parametrize("texts", ["18-24,25-34", "May,June", "1.2.x,2.0.x", "3 rooms,4 rooms", "A1,1e"])
def test_other_texts_are_categories(session, texts):
    assert get_features(session, f"SELECT ('{{{texts}}}'::text[])[1 + g] AS c FROM base") == ["c"]


def test_vector_beside_scalars_is_rejected(session):
    source = "SELECT i AS id, array_fill(g * 0.1, '{%d}') AS embedding, noise FROM base"
    error = capture_error(session, source % 96)
    assert all(part in error for part in ('"embedding"', '"noise"', '"features"'))
    assert compute_rand_index(session, source % 96, arguments=", features => '{embedding}'") == 1
    assert len(get_features(session, source % 3)) == 4


def test_one_error_names_every_problem(session):
    source = (
        f"SELECT i - 1 AS index, i AS user_id, i + 5 AS n, ({DAY})::text AS joined, spend::text AS total, "
        "md5(i::text) AS remark, inet '::1' AS host, noise FROM base"
    )
    message, *rest = capture_error(session, source, function="assign").split("\n")
    assert message.endswith('the key, "host", "n", "joined", "total" and "remark"')
    assert all(part in "".join(rest) for part in ('"index" and "user_id"', "key =>", "::date", "::numeric"))


@pytest.mark.parametrize(
    ("columns", "is_longitude_first"),
    [
        *((names, True) for names in ("st_x, st_y", "x, y", "lng, lat", '"PickupLongitude", b', "a, lat_x")),
        ("startlng, startlat", True),
        *(
            (names, False)
            for names in ("y, x", "lat_x, lon_y", "a, b", "startlat, startlon", "salon_y, salon_x")
        ),
    ],
)
def test_names_decide_the_coordinate_order(session, columns, is_longitude_first):
    # 0.01 degrees are 556 m of longitude at latitude 60, and 1,112 m of latitude.
    source = f"SELECT * FROM (VALUES (1, 10.00, 60.0), (2, 10.01, 60.0)) t(id, {columns})"
    query = "SELECT max(cluster) FROM cluster.assign(%s, cluster.dbscan(800, 2, metric => 'haversine'))"
    assert session.execute(query, [source]).fetchone()[0] == is_longitude_first


def test_error_names_a_value_that_the_cast_would_reject(session):
    assert "'#DIV/0!'" in capture_error(
        session, "SELECT coalesce(nullif(i, 5)::text, '#DIV/0!') AS n FROM base"
    )


def test_info_reports_each_decision(session):
    source = """
        SELECT i AS "CustomerID", i % 3 AS shop_id, 10001 + g AS zip, 7 AS fee, spend, i % 24 AS hour,
               g AS size,
               (ARRAY['red', 'Red', 'red', 'blue', NULL])[1 + i % 5] AS color FROM base"""
    method = """cluster.kmeans(2, missing_values => '{"spend": [-1]}', feature_types =>
        '{"hour": {"type": "cyclic", "period": 24}, "size": {"type": "ordinal", "levels": [0, 1]}}')"""
    query = f"""
        SELECT decisions
        FROM cluster.refresh('decided', %s, {method}) r, cluster.info(r.model::text::cluster.model)"""
    assert session.execute(query, [source]).fetchone()[0] == [
        '"CustomerID": key (unique, identifier name)',
        '"shop_id": omitted (identifier name)',
        '"zip": categorical with 2 levels (postal code name)',
        '"fee": ignored (constant)',
        '"spend": -1 read as NULL (specified)',
        '"hour": cyclic with period 24 (specified)',
        '"size": ordinal with 2 levels (specified)',
        '"color": categorical with 3 levels (text)',
        '"color": 1 spelling merged (equal text)',
        "\"color\": NULL is a level (missing => 'auto')",
    ]


POSITIONAL_MODEL = "(SELECT cluster.fit((spend, noise), cluster.kmeans(2)) FROM base)"
SWAPPED = "SELECT i AS id, noise, spend FROM base"


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT cluster.predict({POSITIONAL_MODEL}, t) FROM (SELECT noise, spend FROM base) t",
        f"SELECT cluster.label(t, {POSITIONAL_MODEL}) OVER () FROM (SELECT noise, spend FROM base) t",
        f"SELECT FROM cluster.assign('{SWAPPED}', {POSITIONAL_MODEL})",
        f"SELECT FROM cluster.profile('{SWAPPED}', {POSITIONAL_MODEL})",
        f"SELECT FROM cluster.assign('{SWAPPED}', cluster.kmeans(2, previous => {POSITIONAL_MODEL}))",
    ],
)
def test_positional_model_rejects_named_columns(session, query):
    with pytest.raises(psycopg.errors.AmbiguousColumn, match="model of unnamed features"):
        session.execute(query)


def test_positional_model_accepts_an_explicit_order(session):
    query = f"""
        SELECT bool_and(cluster = cluster.predict(m, (spend, noise)))
        FROM {POSITIONAL_MODEL} f(m), cluster.assign('{SWAPPED}', m, features => '{{spend,noise}}')
        JOIN base ON i = id"""
    assert fetch_scalar(session, query)


def test_positional_model_of_first_release_accepts_named_columns(session):
    model = f"({POSITIONAL_MODEL}::jsonb - 'explicit_order')::text::cluster.model"
    query = f"""
        SELECT bool_and(cluster.predict(m, t) = cluster.predict(m, (spend, noise)))
        FROM (SELECT {model} OFFSET 0) f(m), (SELECT spend, noise FROM base) t"""
    assert fetch_scalar(session, query)
