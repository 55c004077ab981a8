"""Units, currencies and counted things: what may follow a number, and when two of them conflict."""

import re
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from ft_graph.answers.numbers import DENOMINATORS, SCALES


class Unit(NamedTuple):
    dimension: frozenset[tuple[str, int]]  # a counted thing, such as apples, is a dimension of its own
    size: Fraction = Fraction(1)


# dimension: {size: names}. Only exact conversions: a month is not a number of days.
_TABLE = {
    "m": {
        "1e-9": "nm nanometer", "1e-6": "μm micrometer", "1e-3": "mm millimeter 毫米",
        "1e-2": "cm centimeter 厘米", "1e-1": "dm decimeter 分米", "1": "m meter 米",
        "1e3": "km kilometer 千米 公里", "0.0254": "in inch", "0.3048": "ft foot feet",
        "0.9144": "yd yard", "1609.344": "mi mile",
    },
    "m^3": {"1e-6": "ml mL cc milliliter 毫升", "1e-3": "l L liter 升", "0.003785411784": "gal gallon"},
    "m s^-1": {"0.44704": "mph", "5/18": "kph kmph"},
    "g": {
        "1e-3": "mg milligram", "1": "g gram 克", "1e3": "kg kilogram kilo 千克 公斤",
        "453.59237": "lb pound", "28.349523125": "oz ounce",
    },
    "s": {
        "1e-3": "ms millisecond", "1": "s sec second 秒", "60": "min minute 分钟",
        "3600": "h hr hour 小时", "86400": "day 天", "604800": "wk week 周",
    },
    "month": {"1": "month", "12": "yr year 年 岁"},
    "dollar": {"1": "$ usd dollar buck 美元", "1e-2": "¢ cent"},
    "euro": {"1": "€ eur euro"}, "sterling": {"1": "£ gbp sterling", "1e-2": "pence"},
    "yuan": {"1": "¥ cny rmb yuan yen jpy 元"}, "rupee": {"1": "₹ inr rupee"},
    "percent": {"1": "% percent pct"}, "degree": {"1": "° deg degree 度"}, "radian": {"1": "rad radian"},
    "celsius": {"1": "celsius centigrade 摄氏度"}, "fahrenheit": {"1": "fahrenheit"},
    "kelvin": {"1": "K kelvin"}, "newton": {"1": "N newton", "1e3": "kN"},
    "joule": {"1": "J joule", "1e3": "kJ kilojoule"}, "watt": {"1": "W watt", "1e3": "kW kilowatt"},
    "volt": {"1": "V volt", "1e-3": "mV", "1e3": "kV"}, "ampere": {"1": "A amp ampere", "1e-3": "mA"},
    "ohm": {"1": "Ω ohm"}, "hertz": {"1": "Hz hertz", "1e3": "kHz", "1e6": "MHz", "1e9": "GHz"},
    "pascal": {"1": "Pa pascal", "1e3": "kPa"}, "mole": {"1": "mol mole"}, "unit": {"1": "unit"},
    "kWh": {"1": "kWh"}, "eV": {"1": "eV"}, "kB": {"1": "kB KB"}, "MB": {"1": "MB"}, "GB": {"1": "GB"},
}  # fmt: skip
_UNITS = {
    name: Unit(
        frozenset((base, int(power or 1)) for base, _, power in (f.partition("^") for f in factors.split())),
        Fraction(size),
    )
    for factors, sizes in _TABLE.items()
    for size, names in sizes.items()
    for name in names.split()
}
PERCENT, DEGREE, RADIAN = _UNITS["%"], _UNITS["°"], _UNITS["rad"]

# After a number these change its value, so they cannot be left out as a unit can.
_OPERATORS = re.compile(
    r"or|and|not|no|to|than|more|less|fewer|least|most|plus|minus|over|under|above|below|root|factorial|"
    r"squared|cubed|power|choose|mod|modulo|decrease|loss|lower|bce?|if|is|are|was|times(?= )|[或和到至倍半]"
)
_TOKEN = re.compile(r"\^\{(-?\d)\}|(平方|立方|[千厘毫分]米|[%°$¢€£¥₹/]|[^\W\d_]+)|\\cdot|[ .()-]|(.)")
_POWERS = {"square": 2, "sq": 2, "平方": 2, "cubic": 3, "cu": 3, "立方": 3}
_REWRITES = [
    (re.compile(r"(?:°|degrees?|deg) ?(?:C|[cC]elsius)\b"), "celsius"),
    (re.compile(r"(?:°|degrees?|deg) ?(?:F|[fF]ahrenheit)\b"), "fahrenheit"),
    (re.compile(r"per cent\b"), "percent"),
    (re.compile(r"\b(?:an?|each|every) (?=hour|day|week|month|year|minute|second)|每"), "/"),
    (re.compile(r"\\mu ?"), "μ"),
    (re.compile(r"(met|lit)re"), r"\1er"),
    (re.compile(r"\b(?:in (?:total|all)|total|altogether|each|old|long|tall|left|remaining|US)\b"), ""),
]


def read_unit(text: str, *, known_only: bool = False) -> Unit | None:
    """The unit that normalised text names, such as `km/h`, `square feet` or `apples`."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    factors: list[tuple[Unit, int]] = []
    sign = power = 1
    for token in _TOKEN.finditer(text.strip()):
        exponent, word, other = token.groups()
        if other or (exponent and not factors):
            return None
        if exponent or (word in ("squared", "cubed") and factors):
            unit, times = factors.pop()
            factors.append((unit, times * int(exponent or (2 if word == "squared" else 3))))
        elif word in ("/", "per"):
            sign = -1
        elif word in _POWERS:
            power = _POWERS[word]
        elif word:
            named = _known(word) or (None if known_only else _counted(word, token))
            if named is None:
                return None
            if (named, sign * power) not in factors:  # "$5 dollars"
                factors.append((named, sign * power))
            power = 1
    dimension: Counter[str] = Counter()
    size = Fraction(1)
    for unit, times in factors:
        dimension.update({base: exponent * times for base, exponent in unit.dimension})
        size *= unit.size**times
    return Unit(frozenset(dimension.items()), size) if factors else None


def _known(word: str) -> Unit | None:
    if word in _UNITS or len(word) < 3:  # case tells mV from MV
        return _UNITS.get(word)
    word = word.lower()
    return _UNITS.get(word) or _UNITS.get(word.removesuffix("s")) or _UNITS.get(word.removesuffix("es"))


def _counted(word: str, token: re.Match[str]) -> Unit | None:
    word = word.lower()
    operator = _OPERATORS.match(token.string.lower(), token.start())
    if operator and (operator[0] == word or not word.isascii()):
        return None
    if word in SCALES or word[0] in SCALES or word in DENOMINATORS:
        return None
    # "2 xy" and "4 abc" are products.
    if (
        word.isascii()
        and word != "of"
        and (len(word) < 3 or word in "abcdef" or not re.search("[aeiou]", word))
    ):
        return None
    return Unit(frozenset({(re.sub(r"(?:ies|es|[esy])$", "", word), 1)}))
