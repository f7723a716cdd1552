"""Column names and units, however they are spelt."""

import re
import unicodedata
from functools import lru_cache

_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_UNIT = re.compile(
    r"""[(\[].*[)\]] | -+ | (vol\.?[ -]?)?% | [°º]\s?\w? | deg(rees?)?[ _.]?\w{0,10}
    | celsius | fahrenheit | kelvin | [cfkmgsv] | [cmk]m | in(ch(es)?)? | [hkm]?pa | mbar | kg | db
    | mv | volts? | utc | [a-zµμ]{1,3}\^?[23]?\s?/\s?[a-z]{1,4}\^?[23]?
    | ([a-z]{1,3}\^?-?\d?[ .])+[a-z]{1,3}\^?-\d | [ymdhs]{2,4}([-/.: ][ymdhs]{2,4})+
    | ts | rn | avg | smp | tot | min | max  # the rows below the names in Campbell's logger files
    """,
    re.IGNORECASE | re.VERBOSE,
)


def tidy(text: str) -> str:
    """Text with plain digits, brackets and spaces, and no padding."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").split())


def split_unit(name: str) -> tuple[str, str | None]:
    """'Rain (mm)' -> ('Rain', 'mm'). Of several brackets, the last holds the unit."""
    name = tidy(name)
    brackets = list(_BRACKETS.finditer(name))
    if not brackets or brackets[-1].span() == (0, len(name)):
        return name, None
    last = brackets[-1]
    return tidy(f"{name[: last.start()]} {name[last.end() :]}"), last[1].strip() or None


def words(name: str) -> list[str]:
    """Lower-case runs of letters or digits, without accents."""
    letters = unicodedata.normalize("NFKD", name.replace("º", "°")).casefold()
    return re.findall(r"[^\W\d_]+|\d+", "".join(c for c in letters if not unicodedata.combining(c)))


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """What is left of a name without its letter case, spacing and punctuation."""
    return "".join(words(name))


def is_unit(text: str) -> bool:
    return _UNIT.fullmatch(tidy(text)) is not None
