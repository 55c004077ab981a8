"""Times of day and calendar dates."""

import re
from typing import Literal, NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = r"(?:(?P<weekday>mon|tues|wednes|thurs|fri|satur|sun)day,? )?"
_DAY = r"(?P<day>\d\d?)(?: ?(?:\^\{)?(?:st|nd|rd|th)\}?)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?: ?,? ?(?P<year>\d{4}))?"
_DATES = [
    re.compile(r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)"),
    re.compile(r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?[日号]"),
    re.compile(rf"{_WEEKDAY}{_MONTH} (?:the )?{_DAY}{_YEAR}"),
    re.compile(rf"{_WEEKDAY}(?:the )?{_DAY} (?:of )?{_MONTH}{_YEAR}"),
    re.compile(r"(?P<month>\d\d?)(?P<mark>[-/.])(?P<day>\d\d?)(?P=mark)(?P<year>\d{4})"),
]
_CLOCK = re.compile(
    r"(?P<hour>[01]?\d|2[0-4])(?: ?: ?(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?|(?P<sharp>o'clock))?"
)
_NAMED = {"noon": "12 pm", "12 noon": "12 pm", "midday": "12 pm", "midnight": "12 am"}


class Date(NamedTuple):
    year: int | None
    month: int
    day: int
    ambiguous: bool  # 04/11/2023 is in April or in November, so it equals only itself
    weekday: str | None

    def matches(self, other: Date) -> bool:
        return self[:-1] == other[:-1] and len({self.weekday, other.weekday} - {None}) <= 1


class Clock(NamedTuple):
    hour: int  # of 24
    minute: int
    second: int
    style: Literal["plain", "am/pm", "24-hour"]

    def matches(self, other: Clock) -> bool:
        hours = 12 if {self.style, other.style} == {"plain", "am/pm"} else 24  # "pm" may be left out
        return (self.hour - other.hour) % hours == 0 and self[1:3] == other[1:3]


def read_moment(text: str) -> Date | Clock | None:
    text = text.lower()
    clock = _CLOCK.fullmatch(_NAMED.get(text, text))
    if clock and (clock["minute"] or clock["half"] or clock["sharp"]):
        hour = int(clock["hour"])
        rest = int(clock["minute"] or 0), int(clock["second"] or 0)
        if clock["half"] and hour <= 12:
            return Clock(hour % 12 + (12 if clock["half"] == "p" else 0), *rest, "am/pm")
        return Clock(hour, *rest, "24-hour" if hour > 12 or clock["hour"].startswith("0") else "plain")
    for pattern in _DATES:
        if (date := pattern.fullmatch(text)) and (month := _month(date["month"])):
            day, either_way = int(date["day"]), pattern is _DATES[-1]
            if either_way and month > 12:
                day, month = month, day
            if month <= 12 and 1 <= day <= 31:
                year = int(date["year"]) if date["year"] else None
                ambiguous = either_way and month != day <= 12
                return Date(year, month, day, ambiguous, date.groupdict().get("weekday"))
    return None


def _month(name: str) -> int:
    if name.isdigit():
        return int(name)
    return next((number for number, month in enumerate(_MONTHS.split(), 1) if month.startswith(name)), 0)
