"""Values for arguments that have a language of their own, or that ask for memory in proportion."""

from .values import DATES, DOCUMENTS, NUMERALS, split

SMALL = ["0", "1", "2", "3", "5", "-1", "-2", "12"]
FRACTIONS = ["0E0", "0.25E0", "0.5E0", "0.9E0", "1E0", "-0.1E0"]
UNITS = split("millisecond¦second¦minute¦hour¦day¦DAY¦week¦month¦quarter¦year¦days")
ZONES = split("UTC¦Z¦+05:30¦-08:00¦America/New_York¦Europe/Berlin¦Asia/Tokyo¦Australia/Lord_Howe¦Etc/GMT+3¦Mars")
MYSQL = split(
    "%Y-%m-%d¦%Y-%m-%d %H:%i:%s¦%Y%m%d¦%d/%b/%Y:%T¦%y %c %e¦%x-%v %W %a¦%j %M¦%r¦%h %I %l %k %p¦%s.%f¦%%%q¦%D"
)
JODA = split(
    "yyyy-MM-dd¦yyyy-MM-dd HH:mm:ss¦yyyyMMdd¦dd/MMM/yyyy:HH:mm:ss Z¦yyyy-MM-dd'T'HH:mm:ss.SSSZZ¦xxxx-ww-e¦"
    "EEEE, MMMM d YYYY G¦yy D C¦h K k a¦s.S SSSSSS¦yyyy-MM-dd ZZZ¦'o''clock' ''¦E M¦q"
)
WRITTEN_DATES = split(
    "2024-02-29¦2024-3-9¦2023-02-30¦2024-01-05 10:11:12¦20240105¦05/Mar/2024:17:08:09¦05/mar/2024:17:08:09 -0700¦"
    "2024-01-05T10:11:12.345+05:30¦2020-53-7¦24 1 2¦060 February¦12:00:01 AM¦1.5¦2024-07-01 Asia/Tokyo¦Tue 3"
)
ISO = split(
    "2024¦2024-03¦2024-03-05¦2024-3-5T1:2:3¦2024-065¦2024-W10-2¦2020-W53¦2024-03-05T17¦2024-03-05T17.5¦T10:11¦"
    "2024-03-05T17:08Z¦2024-03-05t17:08:09z¦2024-03-05T17:08:09,5-0800¦2024-03-05T17:08:09.123456789+05:30¦"
    "2024-03-05T17:08:09+01¦2024-03-05T17:08:09+01:00[Europe/Paris]¦2024-03-05 17:08:09¦2024-03-05T¦2024-03-05T24:00¦"
    "2024-02-30¦2024-03-05Z¦1969-12-31T23:59:59.9999Z"
)
JSON_TEXTS = DOCUMENTS + split('¦x¦{"a":1,¦[1,2¦[1] 2¦{"a":1,"a":2}¦{a:1}¦[01]')
LOCATORS = split('$¦$.a¦$.a¦$.b¦$.b[1]¦$.b[3]¦$.c¦$.c.a¦$["c"]["d"]¦$[0]¦$[4].a¦$.a[1].b¦$.1¦$.a[*]¦a')
REGEXES = split(r"¦a¦an¦^a¦(a)(n)?¦[a-c]+¦\d+¦\w*¦\s¦.¦(?i)ABC¦a|b¦(?<=a)n¦a(?!n)¦(\w)\1¦,¦\b¦\p{L}¦x*¦(?<x>b)¦(¦$")
URLS = split(
    "http://example.com¦https://u:p@example.com:8080/a%20b/c?k=v&a=1&a=2&e=&f#top¦/path?a=b+c%21¦mailto:a@b.c¦"
    "http://[::1]:80/¦http://a b/¦s3://bucket/key¦a%2Fb+c¦%zz¦é &=~*¦"
)
ENCODED = split("¦YWJj¦YQ==¦YQ¦-_8=¦+/8=¦616263¦FF¦f¦MFRGG===¦MFRGG¦!")

# By a prefix of the function's name, then by position. The first prefix that fits counts.
POOLS = {
    # With room for every value, nothing is estimated.
    "approx_most_frequent": {0: ["4", "10", "1"], 2: ["10", "100", "0"]},
    "date_add": {0: UNITS, 1: [*SMALL, "-25", "500", "1000"]},
    "date_diff": {0: UNITS},
    "date_trunc": {0: UNITS},
    "date_format": {1: MYSQL},
    "date_parse": {0: WRITTEN_DATES, 1: MYSQL},
    "date": {0: DATES},
    "format_datetime": {1: JODA},
    "parse_datetime": {0: WRITTEN_DATES, 1: JODA},
    "from_iso8601": {0: ISO},
    "from_unixtime": {1: ZONES},
    "at_timezone": {1: ZONES},
    "with_timezone": {1: ZONES},
    "parse_duration": {0: split("1.5h¦ 3 d¦500us¦42.8ms¦7ns¦2m¦1¦1D¦-1s")},
    "parse_data_size": {0: split("1B¦2.3kB¦1 MB¦5YB¦1KB¦x")},
    "json_": {0: JSON_TEXTS},
    "is_json_scalar": {0: JSON_TEXTS},
    "regexp_replace": {2: split(r"¦-¦$0$0¦[$1]¦${x}¦\$¦$9")},
    "url_extract_parameter": {0: URLS, 1: split("a¦k¦e¦f¦z")},
    "url_": {0: URLS},
    "from_base": {0: ENCODED + NUMERALS, 1: ["2", "10", "16", "36", "1"]},
    "from_hex": {0: ENCODED},
    "luhn_check": {0: split("79927398713¦79927398714¦0¦¦x")},
    "lpad": {1: SMALL},
    "rpad": {1: SMALL},
    "repeat": {1: SMALL},
    "sequence": {0: SMALL, 1: SMALL, 2: SMALL},
    "split": {2: SMALL},
    "min": {1: SMALL, 2: SMALL},
    "max": {1: SMALL, 2: SMALL},
}


def pool(function, position, pattern):
    """The values for one argument, or None where any value of its type will do."""
    if pattern == "jsonpath":
        return LOCATORS
    if pattern == "joniregexp":
        return REGEXES
    if pattern == "double" and function.endswith("_cdf"):
        return [*FRACTIONS, "2E0", "3.5E0"]
    if function == "approx_distinct" and position == 1:
        return ["0.023E0", "0.0040625E0", "0.01E0", "0.001E0", "0.3E0"]
    if function == "approx_percentile" and position:
        return [*FRACTIONS, "2E0", "3E0"] if pattern == "double" else ["ARRAY[0.5E0]", "ARRAY[0.9E0, 0E0, 0.25E0, 1E0]"]
    values = next((pools for prefix, pools in POOLS.items() if function.startswith(prefix)), {}).get(position)
    is_integer = bool(values) and values[0].isdigit()
    return values if pattern in (("bigint", "integer") if is_integer else ("varchar",)) else None
