"""Answers that are not in a box. Each finder returns the answer and its span, or None."""

import re
from collections import deque

from ft_graph.answers.parse import parse
from ft_graph.answers.values import Words

_CUE = re.compile(
    r"(?:\b(?:the|my|our|final|correct|right|best) answer(?: to (?:the|this|your) \w{1,20})?"
    r"|\b(?:correct|right|best) (?:option|choice))"
    r"\**(?: is| (?:would|should|must|will) be|s are)\b(?:,? (?:therefore|thus|indeed|then|actually),?)?"
    r"|\b(?:answer|correct (?:option|choice))\** ?[:=：]"
    r"|^[#* ]{0,8}(?:[^\w\s]{1,2} \**)?(?:final )?answer\** ?$"
    r"|^####(?= ?[-$]?\d[\d,./]* *\Z)"
    r"|<answer>"
    r"|答案\**(?:应该?|就)?[是为為:：]|[故应]选|正确选项[是为]",
    re.I | re.M,
)
_LEAD = re.compile(r"(?:[\s:：>]|\*\*(?=[\s:：]))*")
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]", re.S)
_END = re.compile(
    r"(?<![ap]\.m)(?<!\b[A-Z][rst])(?<!\b(?-i:[A-Z])(?=\. \w))\.(?=\**(?:\s|$))|(?<![\d)}\\])!|[?\n。！，；]"
    r"|</answer>|,? (?:because|since|which|as|so|but|given|when|if|i\.e\.)\b|, (?:not|and (?:it|this|that))\b"
    r"|[;,] (?:it|this|that|the|there|we|I|you|they)\b| ?[—–] [a-z]{2}|—| - [a-z]{3}| \((?:[a-z]+ ){2}",
    re.I,
)
_WRAPPED = re.compile(
    r"\*\*([^*]+)\*\*|\$\$([^$]+)\$\$|\$([^$]+)\$|\\[(\[]((?:(?!\\[)\]]).)+)\\[)\]]|`([^`]+)`", re.S
)
_CONTINUES = re.compile(r"\s*(?:[-+*/=,^<>]|or\b|and\b|to\b)")
_VERDICT = re.compile(r"(yes|no|true|false)\**[,:;]", re.I)
_OPTION = re.compile(
    r"(?:[Oo]ption |[Cc]hoice )?\**(\([A-J]\)|[A-J](?=\**[.):,] ))(?!,? (?:and |or )?\(?[A-J]\b)"
)
# How talk about an answer starts, as opposed to an answer.
_PROSE = re.compile(
    r"(?:that|it|this|there|to|not|in|on|as|of|for|at|by|i|we|you|what|still|also|quite|very|too|more|"
    r"probably|likely|(?:in)?correct|right|wrong|un(?:clear|known|certain)|consistent|reasonable|valid|verified|"
    r"confirmed|simple|complicated|complex|nuanced|below|above|here|given|n/?a|(?:the )?(?:same|following))\b"
)
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*")
_LONGEST = 300
_MOST_WORDS = 6
_LAST_CUES = 8


def stated_answer(text: str) -> tuple[str, int, int] | None:
    """What follows the last "the answer is" or the like, if that is an answer and not a sentence."""
    for cue in reversed(deque(_CUE.finditer(text.rstrip()), maxlen=_LAST_CUES)):
        window = text[cue.end() : cue.end() + _LONGEST]
        rest = _LEAD.sub("", window, count=1)
        start = cue.end() + len(window) - len(rest)
        if display := _DISPLAY.match(rest):
            clause = display[0]
        elif stop := _END.search(rest):
            clause = rest[: stop.start()]
        elif len(window) < _LONGEST:
            clause = rest
        else:
            continue
        if answer := _answer_in(clause.strip(), rest):
            return answer, start, start + len(clause)
    return None


def whole_answer(text: str) -> tuple[str, int, int] | None:
    """A response that is nothing but a value, such as "42" or "B"."""
    answer = _unwrap(text.strip().rstrip(".。"))
    if not answer or len(answer) > _LONGEST or "\n" in answer or not re.search(r"[^\W_]", answer):
        return None
    value = parse(answer)
    if isinstance(value, Words) and not value.is_closed:
        return None
    return (
        None
        if re.search(r"(?<![\\a-z{])[a-z]{2,}\W+[a-z]{2,}|[`\"]", answer, re.I)
        else (answer, 0, len(text))
    )


def bold_answer(text: str) -> tuple[str, int, int] | None:
    """The only bold value in the last paragraph, or bold words that end it after "is"."""
    text = text.rstrip()
    found = [
        (bold[1].strip().rstrip("."), *bold.span())
        for bold in _BOLD.finditer(text, max(text.rfind("\n\n"), len(text) - 2 * _LONGEST, 0))
        if _is_result(bold)
    ]
    return found[-1] if len({answer for answer, _, _ in found}) == 1 else None


def _is_result(bold: re.Match[str]) -> bool:
    before, after = bold.string[: bold.start()], bold.string[bold.end() :]
    if not bold[1].strip(" .") or bold[1].endswith(":") or after.startswith(":"):
        return False  # a heading
    if isinstance(parse(bold[1]), Words):
        return before.endswith((" is ", " are ", " was ")) and not after.strip(".!")
    return not before.endswith("not ")


def _answer_in(clause: str, rest: str) -> str | None:
    if short := _VERDICT.match(rest.lstrip("*")) or _OPTION.match(rest):
        return short[1]
    wrapped = _WRAPPED.match(clause)
    if wrapped and not _CONTINUES.match(clause, wrapped.end()) and not clause[wrapped.end() :][:1].isdigit():
        clause = wrapped[0]
    answer = _unwrap(clause).rstrip(" .,;")
    if not answer or answer.endswith(":"):
        return None
    value = parse(answer)
    if isinstance(value, Words) and (
        not value.text or _PROSE.match(value.text) or len(value.text.split()) > _MOST_WORDS
    ):
        return None
    return answer


def _unwrap(text: str) -> str:
    for _ in range(3):
        if wrapped := _WRAPPED.fullmatch(text):
            text = wrapped[wrapped.lastindex or 0].strip()
    return text.replace("**", "").strip() if text.startswith("**") or text.endswith("**") else text
