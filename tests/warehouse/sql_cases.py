"""SQL that must mean the same through a logical table as when it is run directly."""

from itertools import product

ROWS = [
    "1, 'a', 7, 1234567.89, 10.50, 'Hello', '2026-01-31', '2026-01-31 23:30:00', '{\"app.version\": \"2.1\", \"a\": {\"b\": 3}}'",
    "2, 'a', -3, 0.1, 20.25, 'wörld_%', '2024-02-29', '2024-02-29 00:00:01', '{\"a\": {\"b\": null}, \"list\": [1, 2]}'",
    "3, 'a', 2, -2.5, -0.75, ' a,b ', '2025-12-31', NULL, '{}'",
    "4, 'b', NULL, NULL, NULL, NULL, NULL, NULL, NULL",
    "5, 'b', 12, 3.5, 99.99, '北京', '2026-03-01', '2026-03-01 12:00:00', '{\"a\": {\"b\": 5}}'",
    "6, NULL, 2, 2.5, 2.50, '', '2026-03-02', '2026-03-02 08:15:00', '{\"a\": 1}'",
    "7, 'c', 5, 8.0, 1.00, 'hello', '2026-03-02', '2026-03-02 08:15:00', '{}'",
]
COLUMNS = ["id", "g", "n", "x", "m", "s", "d", "t", "j"]
#: Each keeps the last row of some group out, and the first leaves one group with no row at all.
FILTERS = ["id NOT IN (3, 5, 7)", "n > 2 OR n IS NULL"]

_NUMBERS = ("n", "x", "m")
_EVERYWHERE = [
    *(f"{a} {sign} {b}" for a, sign, b in product(_NUMBERS, "+-*/", ("2", "n", "0.5"))),
    *(f"{a} {sign} 2" for a, sign in product(_NUMBERS, ("=", "<>", "!=", "<", ">="))),
    *(f"{f}({a})" for f, a in product(("abs", "round", "sign", "floor", "ceil", "-"), _NUMBERS)),
    *(f"{f}(s)" for f in ("upper", "lower", "length", "trim", "ltrim", "rtrim")),
    *(f"{f}() over (order by {by}, id)" for f, by in product(("row_number", "rank", "cume_dist"), ("t", "t desc", "n", "d desc"))),
    *(f"{f}(n) over (partition by g order by {by}, id)" for f, by in product(("sum", "lag", "first_value", "count"), ("t", "x desc"))),
    *(f"cast({a} as {kind})" for a, kind in product(("n", "m"), ("varchar(12)", "decimal(12, 1)", "integer", "{float}"))),
    *r"""
    n % 3; n - -1; 1 - n - 2; 12 / n / 2; n / 2 * 2; 2 + n * 3; -n * -n; n between 2 and 7; n not in (2, 7); n in (2, null)
    n is null; n is not null; not n > 2; n > 2 and x < 4 or g = 'a'; not (n > 2 or x > 3); coalesce(n, x, 0); nullif(n, 2)
    case when n > 2 then 'big' when n < 0 then 'minus' end; case g when 'a' then 1 else 0 end; round(m, 1)
    s like 'h%'; s not like '%o'; s like '%!_%' escape '!'; replace(s, 'l', 'L'); substr(s, 2, 2); substr(s, -2); 'it''s'
    s = 'hello'; s < 'a'; 1e3 * n; 0.1 + 0.2; power(n, 2); sqrt(abs(x)); ln(abs(x)); exp(n); mod(n, 5); '100%'; 'a\b'
    sum(n) over (order by id rows between 1 preceding and current row); ntile(2) over (order by d, id); n /* twice */ * 2
    """.replace("\n", ";").split(";"),
    "n -- as it is",
]  # fmt: skip
_OWN = {
    "postgres": r"""
    n ^ 2; n # 3; n & 3; n | 8; ~n; n << 2; |/ abs(x); @ n; j ->> 'app.version'; j -> 'a' ->> 'b'; j #>> '{a,b}'; j ? 'a'
    j @> '{"a": 1}'; jsonb_typeof(j -> 'a'); (j -> 'list' ->> 0)::int; j - 'a'; j::json ->> 'app.version'; j ?| array['a', 'z']
    s ~ '^[hH]'; s ~* 'HELLO'; s !~ 'o'; s ilike 'H%'; s similar to '%(o|b)%'; s || n; s || '!' || g; E'a\tb'; $$it's$$; $$s$$
    n::float / 3; x::numeric(10, 1); n::int8 * 1000000000000; x::float; x::real; m::text; d + 1; d - date '2026-01-01'
    t + interval '1 month'; t - interval '1' day; date_trunc('month', t); extract(dow from d); extract(epoch from t); t::date
    date_part('year', d); to_char(t, 'YYYY-MM-DD HH24:MI'); age(t, '2020-01-01'); t at time zone 'Asia/Shanghai' at time zone 'UTC'
    greatest(n, 3); least(n, x); log(abs(x)); log(2, abs(m)); div(n, 2); trunc(m, 1); concat(s, n); concat_ws('-', g, s)
    position('l' in s); substring(s from 2 for 2); substring(s from '[a-z]+'); trim(both 'H' from s); overlay(s placing 'x' from 1)
    split_part(s, ',', 2); left(s, -1); initcap(s); md5(s); regexp_replace(s, 'l+', 'L', 'g'); string_to_array(s, ','); format('%s!', s)
    (array[n, 2, 3])[1]; n = any(array[2, 7]); array[n::int] && array[2]; n is distinct from 2; n is not distinct from null
    (n > 2) is not true; n between symmetric 7 and 2; s collate "C" < 'a'; row(n, g) is null; n isnull; n notnull; width_bucket(x, 0, 10, 5)
    rank() over (order by n nulls first); count(*) filter (where n > 2) over (); string_agg(s, ',') over (order by id); num_nulls(n, t)
    """,
    "mysql": r"""
    n ^ 2; n div 2; n mod 3; n & 3; n | 8; n << 2; n <=> null; n > 2 xor x > 3; !n; n > 2 && x > 3; s regexp '^h'; s rlike 'o$'
    if(n > 2, 'y', 'n'); ifnull(n, 0); isnull(n); concat(s, n); concat_ws('-', g, s); char_length(s); locate('l', s); instr(s, 'l')
    substring_index(s, ',', 1); left(s, 2); lpad(n, 4, '0'); hex(s); md5(s); field(g, 'b', 'a'); elt(n, 'x', 'y'); binary s = 'hello'
    s collate utf8mb4_bin = 'hello'; 'it\'s'; 'a\nb'; x'41'; format(x, 2); truncate(m, 1); log(abs(x)); log(2, abs(x)); greatest(n, 3)
    cast(m as signed); cast(abs(n) as unsigned); convert(n, char); convert(s using utf8mb3) = 'Hello'; cast(t as date); n / 0; n div 0
    date_add(d, interval 1 month); d + interval 1 day; date_sub(t, interval n hour); datediff(d, '2026-01-01'); timestampdiff(day, d, '2027-01-01')
    timestampadd(hour, n, t); date_format(t, '%Y-%m-%d %H:%i'); str_to_date('01/02/2026', '%d/%m/%Y'); dayofweek(d); weekday(d); week(d, 3)
    last_day(d); extract(year_month from d); year(d); date(t); to_days(d); json_value(j, '$.a.b'); json_unquote(json_extract(j, '$."app.version"'))
    json_length(j); position('l' in s); trim(leading 'H' from s); s sounds like 'hello'; stddev(n) over (); strcmp(s, 'hello'); n + '1'
    """,
    "sqlite": r"""
    n & 3; n | 8; ~n; n << 2; n == 2; n is 2; n is not 2; n isnull; n notnull; s glob 'H*'; s || n; s || '!' || g; s collate nocase = 'HELLO'
    j ->> '$."app.version"'; j -> 'a' ->> 'b'; j ->> '$.list[0]'; json_extract(j, '$.a.b'); json_type(j -> 'a'); max(n, 3); min(n, x, 4)
    iif(n > 2, 'y', 'n'); ifnull(n, 0); instr(s, 'l'); hex(s); typeof(x); quote(s); printf('%05.1f', x); unicode(s); char(65 + abs(n))
    date(d, '+1 month'); datetime(t, 'start of month'); strftime('%Y-%W', d); julianday(d) - julianday('2026-01-01'); unixepoch(t); time(t)
    cast(s as integer); cast(x as text); cast(m as numeric); cast(d as date); cast(n as boolean); n / 0; n % 0; n + '1'; log(abs(x)); log(2, abs(x))
    trim(s, 'Ho'); rank() over (order by n nulls last); count(*) filter (where n > 2) over (); group_concat(s) over (order by id); total(n) over ()
    """,
    "duckdb": r"""
    n ^ 2; n ** 2; n // 2; n & 3; xor(n, 3); j ->> '$."app.version"'; j -> 'a' ->> 'b'; s ilike 'H%'; s ~ 'h.*'; s || n; s[1:2]; s[-1]
    [n, 2][1]; list_transform([n, 2], lambda e: e + 1); list_contains([2, 7], n); {'a': n}.a; try_cast(s as integer); n::double / 3; x::float
    d + 1; d + interval 1 month; date_trunc('month', t); date_diff('day', d, date '2027-01-01'); strftime(t, '%Y/%m'); epoch(t); dayofweek(d)
    extract(dow from d); greatest(n, 3); log(abs(x)); concat(s, n); split_part(s, ',', 2); regexp_extract(s, '[a-z]+'); if(n > 2, 'y', 'n')
    n is distinct from 2; rank() over (order by n nulls first); last_value(n ignore nulls) over (order by id); n / 0; string_split(s, ',')
    """,
    "trino": r"""
    bitwise_and(n, 3); json_extract_scalar(j, '$["app.version"]'); json_extract_scalar(j, '$.a.b'); s || '!' || g; concat(s, g); try(10 / (n - 2))
    try_cast(s as integer); array[n, 2][1]; transform(array[n, 2], e -> e + 1)[1]; contains(array[2, 7], n); element_at(split(s, ','), 2)
    d + interval '1' month; date_add('day', n, d); date_diff('day', d, date '2027-01-01'); date_trunc('month', t); date_format(t, '%Y/%m')
    day_of_week(d); extract(dow from d); greatest(n, 3); log(2, abs(x)); regexp_like(s, '^[hH]'); regexp_extract(s, '[a-z]+'); strpos(s, 'l')
    if(n > 2, 'y', 'n'); n is distinct from 2; rank() over (order by n nulls first); format('%s!', s); position('l' in s); typeof(n / 2.0)
    """,
}
_AGGREGATES = [
    *(f"{f}({distinct}{a})" for f, distinct, a in product(("sum", "avg", "count", "min", "max"), ("", "distinct "), ("n", "m"))),
    *"""count(*); count(1); count(distinct s); max(s); min(d); max(t); sum(n) / count(*); coalesce(sum(n), -1); sum(n * m) + 1
    max(n) - min(n); sum(case when n > 2 then 1 else 0 end); count(n) * 100.0 / nullif(count(*), 0); sum(coalesce(n, 100))
    round(avg(m), 1)""".replace("\n", ";").split(";"),
]  # fmt: skip
_OWN_AGGREGATES = {
    "postgres": """
    (array_agg(n order by id desc))[1]; array_agg(n order by id); percentile_cont(0.5) within group (order by m); mode() within group (order by n)
    percentile_disc(0.5) within group (order by n desc); jsonb_agg(n order by id); jsonb_object_agg(id, n); json_agg(s order by id)::text
    string_agg(s, ',' order by t, id); stddev(n); variance(n); var_pop(n); bool_or(n > 2); every(n > 0); bit_or(n); corr(n, m); regr_count(n, m)
    sum(n) filter (where id > 1); count(*) filter (where n is null); count(distinct (g, n)); rank(3) within group (order by n); max(n ^ 2)
    cardinality(array_agg(n)); coalesce(array_length(array_agg(distinct n), 1), 0); sum(n) + cardinality(array_agg(n)); own_product(n)
    """,
    "mysql": """
    stddev(n); std(n); variance(n); stddev_samp(n); var_samp(n); bit_or(n); bit_and(n); bit_xor(n); count(distinct g, n); sum(n > 2)
    group_concat(s order by t, id separator '|'); group_concat(distinct n order by n desc); json_arrayagg(n order by id); json_objectagg(id, n)
    substring_index(group_concat(n order by id desc), ',', 1); sum(all n); sum(n div 2); max(n ^ 2); json_length(json_arrayagg(n))
    """,
    "sqlite": """
    total(n); group_concat(n); group_concat(s, '|'); json_group_array(n); json_group_object(cast(id as text), n); sum(n) filter (where id > 1)
    max(max(n), 3); sum(max(n, 3)); sum(n > 2); count(); json_array_length(json_group_array(n))
    """,
    "duckdb": """
    arg_max(n, id); first(n order by id desc); list(n order by id); median(m); quantile_cont(n, 0.5); mode(g); string_agg(s, ',' order by id)
    stddev(n); bool_or(n > 2); count_if(n > 2); sum(n) filter (where id > 1); product(n); percentile_cont(0.5) within group (order by n)
    """,
    "trino": """
    max_by(n, id); array_agg(n order by id desc)[1]; array_join(array_agg(n order by id), ',', '-'); approx_distinct(n); round(stddev(n), 9); bool_or(n > 2); count_if(n > 2)
    sum(n) filter (where id > 1); listagg(s, ',') within group (order by id); round(geometric_mean(abs(n)), 9); cardinality(array_agg(n))
    """,
}
#: A field's type, its value, and the type that the warehouse itself is asked for if that has another name.
_TYPES = [
    ("BIGINT", "n * 1000000000000"), ("INTEGER", "n"), ("int", "n"), ("SMALLINT", "n"), ("REAL", "x"), ("DOUBLE PRECISION", "x"),
    ("DOUBLE", "x", "DOUBLE PRECISION"), ("DECIMAL(12, 1)", "m * 2"), ("numeric(9,3)", "m", "DECIMAL(9, 3)"), ("DECIMAL", "m", "DECIMAL(30, 9)"),
    ("VARCHAR(9)", "s"), ("STRING", "s", "VARCHAR(99)"), ("TEXT", "s", "VARCHAR(99)"), ("DATE", "d"), ("BOOLEAN", "n > 2"),
    ("INT8", "n * 1000000000000", "BIGINT"), ("TIMESTAMP", "t", "{timestamp}"), ("DATETIME", "t", "{timestamp}"),
]  # fmt: skip
_OWN_TYPES = {
    "postgres": [
        ("FLOAT", "x"), ("FLOAT(10)", "x"), ("FLOAT(40)", "x"), ("FLOAT4", "x"), ("FLOAT8", "x"), ("INT2", "n"), ("INT4", "n"), ("NUMERIC", "m / 7"),
        ("JSONB", "j"), ("JSON", "j"), ("BIGINT[]", "array[n, 1]"), ("TEXT[]", "array[s]"), ("TIMESTAMPTZ", "t"), ("timestamp(0) with time zone", "t"),
        ("INTERVAL", "t - d"), ("TIME", "t"), ("BYTEA", "convert_to(s, 'UTF8')"), ("UUID", "md5(s)::uuid"), ("MONEY", "m"), ("INET", "'127.0.0.1'::inet"),
        ("character varying(9)", "s"), ("CHAR(9)", "s"), ("DATERANGE", "daterange(d, d + 1)"), ("BOOL", "n > 2"),
    ],
    "mysql": [
        ("FLOAT", "x"), ("TINYINT", "n"), ("BIGINT UNSIGNED", "18446744073709551615 - abs(n)"), ("MEDIUMINT", "n"), ("JSON", "j"), ("BLOB", "s"),
        ("LONGTEXT", "s"), ("DATETIME(3)", "t + interval 1500 microsecond"), ("TIME", "time(t)"), ("YEAR", "year(d)"), ("CHAR(9)", "s"),
        ("ENUM('a', 'b', 'c')", "g"), ("VARBINARY(20)", "s"), ("FLOAT(40)", "x"), ("INT4", "n"), ("FLOAT8", "x"),
    ],
    "sqlite": [("FLOAT", "x"), ("NUMERIC", "n + 9007199254740993"), ("DECIMAL(20, 0)", "n + 9007199254740993"), ("BLOB", "s"), ("JSON", "j")],
    "duckdb": [("FLOAT", "x"), ("HUGEINT", "n"), ("UBIGINT", "abs(n)"), ("BIGINT[]", "[n, 1]"), ("STRUCT(a BIGINT)", "{'a': n}"), ("JSON", "j"), ("INTERVAL", "t - d")],
    "trino": [("FLOAT", "x", "DOUBLE"), ("ARRAY(BIGINT)", "array[n, 1]"), ("ROW(a BIGINT)", "cast(row(n) as row(a bigint))"), ("VARBINARY", "to_utf8(s)")],
}  # fmt: skip


def _listed(text):
    return text.replace("\n", ";").split(";")


def expressions(engine):
    shared = (text.replace("{float}", "real" if engine == "trino" else "float") for text in _EVERYWHERE)
    return [text.strip() for text in (*shared, *_listed(_OWN[engine])) if text.strip()]


def aggregates(engine):
    return [text.strip() for text in (*_AGGREGATES, *_listed(_OWN_AGGREGATES[engine])) if text.strip()]


def types(engine):
    return [*_TYPES, *_OWN_TYPES[engine]]
