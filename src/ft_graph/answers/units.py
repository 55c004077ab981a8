"""Units, currencies and counted things: what may follow a number, and when two of them conflict."""

import re
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from ft_graph.answers.numbers import DENOMINATORS, SCALES
from ft_graph.answers.wording import PREPOSITIONS, SCALE, is_harmless, is_plural, senses, stem, telling


class Unit(NamedTuple):
    dimension: frozenset[tuple[str, int]] = frozenset()
    size: Fraction = Fraction(1)
    labels: frozenset[str] = frozenset()  # words that describe without measuring: "red apples", "north"
    sense: frozenset[str] = frozenset()  # "decrease" turns a number round, and so may not be left out

    @property
    def words(self) -> frozenset[str]:
        """The labels that are only words, unlike a temperature's scale, a rate's period or a base."""
        return frozenset(label for label in self.labels if label.isalpha() and not label.isupper())

    def may_stand_for(self, other: Unit) -> bool:
        """Whether it may be an amount of money that is not named in full, as in "pays 720 a year"."""
        is_bare_rate = self.labels and not self.dimension and all(each[:4] == "per " for each in self.labels)
        is_money = other.size == 1 and any(other.dimension == {(sign, 1)} for sign in _MONEY)
        return bool(is_bare_rate and is_money) or {self, other} == POUNDS

    def describes_same(self, other: Unit) -> bool:
        return self.sense == other.sense and (self.labels <= other.labels or other.labels <= self.labels)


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
    "$": {"1": "$ usd dollar buck 美元", "1e-2": "¢ cent"},
    "€": {"1": "€ eur euro"}, "£": {"1": "£ gbp", "1e-2": "pence"},
    "¥": {"1": "¥ cny rmb yuan yen jpy 元"}, "₹": {"1": "₹ Rs inr rupee"},
    "%": {"1": "% percent pct"}, "°": {"1": "° deg degree 度", "1/60": "'"}, "rad": {"1": "rad radian"},
    "K": {"1": "K kelvin"}, "N": {"1": "N newton", "1e3": "kN"},
    "J": {"1": "J joule", "1e3": "kJ kilojoule", "1e6": "MJ"},
    "W": {"1e-3": "mW", "1": "W watt", "1e3": "kW kilowatt", "1e6": "MW"},
    "V": {"1e-3": "mV", "1": "V volt", "1e3": "kV"}, "A": {"1e-3": "mA", "1": "A amp ampere"},
    "Ω": {"1": "Ω ohm", "1e3": "kΩ"}, "Hz": {"1": "Hz hertz", "1e3": "kHz", "1e6": "MHz", "1e9": "GHz"},
    "Pa": {"1": "Pa pascal", "1e3": "kPa", "1e6": "MPa"}, "mol": {"1": "mol mole"}, "unit": {"1": "unit"},
    "tsp": {"1": "tsp teaspoon", "3": "tbsp tablespoon"},
}  # fmt: skip
_UNCONVERTED = "kWh eV MeV kB KB MB GB TB Mbps rpm bpm ppm mmHg dB Nm M qt pt ha atm cal kcal psi"
_TABLE |= {name: {"1": name} for name in _UNCONVERTED.split()}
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
POUNDS = {_UNITS["£"], _UNITS["pound"]}
_UNITS |= dict.fromkeys(["C", "celsius", "摄氏度"], DEGREE._replace(labels=frozenset("C")))
_UNITS |= dict.fromkeys(["F", "fahrenheit"], DEGREE._replace(labels=frozenset("F")))
_MONEY = "$€£¥₹"
# After a number these make it part of something longer.
_OPERATORS = re.compile(
    r"(?:or|and|not|no|to|than|least|most|plus|minus|over|root|factorial|squared|cubed|power|choose|mod|modulo|"
    r"if|is|are|was|were|times(?= ))\b|[或和到至半]"
)
_TOKEN = re.compile(rf"\^\{{(-?\d)\}}|(平方|立方|[%°'¢{_MONEY}/]|[^\W\d_]+)|\\cdot|[ .()-]|(.)")
_POWERS = {"square": 2, "sq": 2, "平方": 2, "cubic": 3, "cu": 3, "立方": 3}
_REWRITES = [
    (re.compile(r"(?:°|degrees?|deg) ?(?=[CF]\b|[cC]elsius|[fF]ahrenheit)"), ""),
    (re.compile(r"per cent\b"), "percent"),
    (re.compile(r"\b(?:an?|each|every) (?=hour|day|week|month|year|minute|second)|每"), "/"),
    (re.compile(r"\\mu ?"), "μ"),
    (re.compile(r"(met|lit)re"), r"\1er"),
    (re.compile(r"\b(?:in (?:total|all)|total|altogether|each|of|US)\b"), ""),
]
# "in" is an inch only where no phrase follows it.
_PHRASE = re.compile(
    rf"\b(?:{PREPOSITIONS}) (?!(?:long|wide|tall|high|deep|thick|per|of|{PREPOSITIONS})\b)"
    r"[a-zA-Z][a-zA-Z' ]*$"
)


def read_unit(text: str, *, known_only: bool = False) -> Unit | None:
    """The unit that normalised text names, such as `km/h`, `square feet` or `apples`."""
    if not known_only and (phrase := _PHRASE.search(text)):
        return _with_phrase(text[: phrase.start()].strip(), phrase[0])
    sense = senses(text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    factors: list[tuple[Unit, int]] = []
    sign = power = 1
    for token in _TOKEN.finditer(text.strip()):
        exponent, word, other = token.groups()
        if factors and abs(factors[-1][1]) == 1 and (exponent or word in ("squared", "cubed")):
            unit, times = factors.pop()
            factors.append((unit, times * int(exponent or (2 if word == "squared" else 3))))
        elif other or exponent:
            return None
        elif word in ("/", "per"):
            sign = -1
        elif word in _POWERS:
            power = _POWERS[word]
        elif word:
            named = _known(word) or (None if known_only else _label(token))
            if named is None:
                return None
            if (named, sign * power) not in factors:  # "$5 dollars"
                factors.append((named, sign * power))
            power = 1
    return _product(factors)._replace(sense=sense) if factors else None


def _with_phrase(head: str, phrase: str) -> Unit | None:
    """The words of "in change" or "on the second day" describe, whatever units they resemble."""
    if re.search(rf"\b(?:{SCALE}|base|binary|octal|hex\w*|power|not)\b", phrase):
        return None
    if not head and phrase.startswith("in ") and (named := read_unit(phrase[3:], known_only=True)):
        return named  # "6 in dollars"
    unit = read_unit(head) if head else Unit()
    return unit and unit._replace(
        labels=unit.labels.union(telling(phrase)), sense=unit.sense | senses(phrase)
    )


def names_things(text: str) -> bool:
    """Whether what follows a number leaves its size alone. Things come in the plural, and scales do not."""
    following = re.findall(r"[^\W\d_]+", re.split("[,;:(]", text)[0])
    if not (following and text[0].isalpha()) or is_harmless(following[0].lower()):
        return True
    if re.fullmatch(f"{PREPOSITIONS}|more|left|profit|AD|[ap]m|st|nd|rd|th|when|if|[a-z]+ly", following[0]):
        return True
    return not re.match(r"[MB](?![\w&])", text) and any(is_plural(word) or _known(word) for word in following)


def _product(factors: list[tuple[Unit, int]]) -> Unit:
    dimension: Counter[str] = Counter()
    size, labels = Fraction(1), set[str]()
    # A speed is not a distance, but $12 an hour may be given as $12.
    is_physical = any(
        base not in _MONEY for unit, times in factors if times > 0 for base, _ in unit.dimension
    )
    for unit, times in factors:
        labels |= unit.labels
        if times < 0 and unit.dimension and not is_physical:
            labels.add(f"per {unit.size} {sorted(unit.dimension)}")
        else:
            dimension.update({base: exponent * times for base, exponent in unit.dimension})
            size *= unit.size**times
    return Unit(frozenset(dimension.items()), size, frozenset(labels))


def _known(word: str) -> Unit | None:
    if word in _UNITS or len(word) < 3 or is_harmless(word):  # case tells mW from MW; "has" is no hectares
        return _UNITS.get(word)
    word = word.lower()
    return _UNITS.get(word) or _UNITS.get(word.removesuffix("s")) or _UNITS.get(word.removesuffix("es"))


def _label(token: re.Match[str]) -> Unit | None:
    word = token[0].lower()
    is_scale = re.fullmatch(SCALE, word) or {word, word[0]} & {*SCALES, *DENOMINATORS}
    if is_scale or _OPERATORS.match(token.string.lower(), token.start()):
        return None
    is_product = word.isascii() and (len(word) < 3 or word in "abcdef" or not re.search("[aeiou]", word))
    return None if is_product and token[0] not in ("BC", "AD") else Unit(labels=frozenset([stem(word)]))
