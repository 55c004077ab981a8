"""Grades replies that were asked for in no format. It uses rules alone, and the same for every strategy."""

import re
from itertools import permutations

from ft_graph.answers import answers_equal, extract_answer

NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"


def is_right(turn, reply) -> bool:
    if turn.tools:
        return calls_match(reply.tool_calls, turn.gold)
    answer = final_answer(reply.text, turn.gold, " ".join(text for _, text in turn.messages))
    return answer is not None and (answer.lower() == turn.gold.lower() or answers_equal(answer, turn.gold))


def final_answer(text: str, gold: str, question: str) -> str | None:
    """The gold tells only which kind of answer to look for: a letter, a word of a pair, or a value."""
    marked = extract_answer(text) or ""
    if re.fullmatch("[A-J]", gold):
        return first(r"^\W*(?:text\W+)?([A-J])\b", marked) or last(r"\(([A-J])\)", text)
    if gold.lower() in ("yes", "no", "valid", "invalid"):
        text = re.sub(r"(?i)\bnot\W+(?:deductively\W+)?valid", "invalid", text)
        words = r"(?i)\b(valid|invalid)\b" if "valid" in gold else r"(?i)\b(yes|no)\b(?=[,.*}]|$)"
        return first(words, marked) or first(words, text[:12]) or last(words, text)
    if re.fullmatch(NUMBER, gold):
        bold = last(rf"\*\*[^*\d]*({NUMBER})[^*\d]*\*\*", text.strip().rpartition("\n")[2])
        in_full = marked if "frac" in marked else None
        return in_full or only(marked) or marked or bold or new_number(text, question)
    return marked or None


def first(pattern, text):
    return next(iter(re.findall(pattern, text)), None)


def last(pattern, text):
    return next(reversed(re.findall(pattern, text)), None)


def new_number(text, question):
    """The number in the last line that was last worked out, or else one that the question lacks."""
    text, question = (re.sub(r"(?<=\d)(?:,|\{,\})(?:\\!)?(?=\d{3})", "", each) for each in (text, question))
    numbers = re.findall(NUMBER, last(r"(?m)^.*\d.*$", text) or "")
    result, given = last(rf"=[\s\\$]*({NUMBER})", text), re.findall(NUMBER, question)
    return (
        result
        if result in numbers
        else ([each for each in numbers if each not in given] or numbers or [None])[-1]
    )


def only(text):
    """The number in an answer that has one, with its unit."""
    numbers = re.findall(NUMBER, text.replace("{,}", "").replace("\\!", ""))
    return numbers[0] if len(numbers) == 1 and not re.search(r"sqrt|pi\b", text) else None


def calls_match(calls, gold) -> bool:
    """BFCL's gold lists the values that each argument may have. An empty one means it may be left out."""

    def fits(call, wanted):
        return call["name"] in wanted and allowed(call["args"], wanted[call["name"]])

    return len(calls) == len(gold) and any(
        all(map(fits, order, gold, strict=True)) for order in permutations(calls)
    )


def allowed(value, wanted) -> bool:
    match value, wanted:
        case dict(), dict():
            options = {key: each if isinstance(each, list) else [each] for key, each in wanted.items()}
            return value.keys() <= options.keys() and all(
                any(allowed(value.get(key, ""), option) for option in each) for key, each in options.items()
            )
        case list(), list():
            return len(value) == len(wanted) and all(map(allowed, value, wanted, strict=True))
        case str(), str():
            return re.sub(r"[ ,./\-_*^]", "", value.lower()) == re.sub(r"[ ,./\-_*^]", "", wanted.lower())
    return value == wanted
