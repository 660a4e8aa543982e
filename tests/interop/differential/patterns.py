"""Random regular expressions and date patterns, each with texts to try it on."""

import datetime
import re

from .expressions import Expression
from .values import texts

# A `<symbol>` is replaced by one of its words.
REGEX = {
    "pattern": r"<flags><branch> <flags><branch> <flags><branch>|<branch> <flags>(<atom><item>)<item>\1<item>",
    "flags": "<> <> <> <> (?i) (?m) (?s)",
    "branch": "<item> <item><item> <item><item> <item><item><item>",
    "item": "<atom> <atom> <atom><repeat> <atom><repeat> <group> <group><repeat> <assertion>",
    "group": "(<branch>) (<branch>) (?:<branch>) (<branch>|<branch>) (<branch>|) (?><branch>) (?i:<branch>)",
    "assertion": r"^ $ \b \B \A \z \Z (?=<branch>) (?!<branch>) (?<=<atom>) (?<!<atom>)",
    "repeat": "* * + + ? ? *? +? ?? *+ ++ {2} {0,2} {1,} {1,2}?",
    "atom": r"a a b k A 1 é , . . \w \w \W \d \D \s \S \n \. \p{L} \p{Lu} \P{Ll} \pN \u00e9 [<members>] [^<members>]",
    "members": r"ab a-k A-Z0-9 \w \W \s, \d\. \p{Lu} \p{L}\p{N} [:alpha:] é-\uD83D a-z&&[^b] \uD800-\uDFFF",
    "": "",
}
LETTERS = "aaabbkAB11éÉ  ,.\n_}²😀"
DEEPEST_GROUP = 2
# After `.*`, Trino's `\b` and lookbehind may look at the wrong character.
LOSES_ITS_PLACE = re.compile(r"(?=.*(?<!\\)\.(\*|\+|\{1,\})).*(\\[bB]|\(\?<)")

# Each with strftime's spelling, so that a text mostly fits.
JODA = {"yyyy": "%Y", "YYYY": "%Y", "xxxx": "%G", "yy": "%y", "CC": "%C", "G": "AD", "MM": "%m", "MMM": "%b"}
JODA |= {"ww": "%V", "DDD": "%j", "dd": "%d", "e": "%u", "EEE": "%a"}
JODA |= {"a": "%p", "HH": "%H", "kk": "%H", "hh": "%I", "KK": "%I", "mm": "%M", "ss": "%S", "SSS": "%j"}
MYSQL = {f"%{code}": f"%{code}" for code in "YymbjdapHIS"} | {"%x": "%G", "%v": "%V", "%i": "%M", "%f": "%j"}


def expand(rng, symbol, depth=0):
    if symbol in ("group", "assertion") and (depth := depth + 1) > DEEPEST_GROUP:
        symbol = "atom"
    choice = rng.choice(REGEX[symbol].split(" "))
    return re.sub(r"<(\w*)>", lambda found: expand(rng, found[1], depth), choice)


def regex(rng):
    while LOSES_ITS_PLACE.search(pattern := expand(rng, "pattern")):
        pass
    (quoted,) = texts(pattern)
    samples = texts(*("".join(rng.choices(LETTERS, k=rng.randrange(9))) for _ in range(4)))
    first_group = "|$1" if re.search(r"\((?!\?)", pattern) else ""
    call = f"ROW(regexp_like(s, {quoted}), regexp_replace(s, {quoted}, '<$0{first_group}>'))"
    return "regex", f"transform(ARRAY[{', '.join(samples)}], s -> {call})"


def date(rng):
    function, parts = rng.choice([("parse_datetime", JODA), ("date_parse", MYSQL)])
    chosen = rng.choices(list(parts), k=rng.randint(1, 5))

    def moment():
        # Weeks and years part ways around the new year.
        day = rng.choice([rng.randint(-4, 4), rng.randint(57, 60), rng.randrange(365)])
        return datetime.datetime(rng.randint(1990, 2030), 1, 1) + datetime.timedelta(day, rng.randrange(86400))

    def text():
        moments = [moment()] * 3 + [moment()]
        return " ".join(rng.choice(moments).strftime(parts[part]) for part in chosen)

    samples = texts(*(text() for _ in range(4)))
    return function, f"transform(ARRAY[{', '.join(samples)}], s -> try({function}(s, '{' '.join(chosen)}')))"


def generate(rng, count):
    cases = (rng.choice([regex, regex, date])(rng) for _ in range(count))
    return [Expression(topic, sql.replace("{", "{{").replace("}", "}}"), []) for topic, sql in cases]
