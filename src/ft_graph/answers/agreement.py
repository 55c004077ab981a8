"""Two answers agree when their values are equal, and nothing that was left out of them may say otherwise."""

import re

from ft_graph.answers.context import Answer
from ft_graph.answers.equality import Equality, answers_equal
from ft_graph.answers.extract import find_answer, without_thinking
from ft_graph.answers.normalise import normalise
from ft_graph.answers.parse import parse
from ft_graph.answers.symbolic import Algebra
from ft_graph.answers.values import VERDICTS, Quantity
from ft_graph.answers.wording import is_plural, stem, words

_LABEL = re.compile(r"[\s*`\"']*([^\W\d_][\w-]*(?: [\w-]+){0,2})[\s*`\"'.!。]*")
_PARTICULAR = re.compile(r"(?<= )(?:[A-Z][a-z]+|\d+(?= [a-z]))")
# To fail alike is not to agree: it is where thinking is needed most.
_FAILURE = re.compile(
    r"answer|boxed|\b(?:not able|unable|cannot|can't|could not|not sure|unknown|sorry)\b"
    r"|n't know|答案|不知道|无法",
    re.I,
)


def same_value(a: Answer, b: Answer, algebra: Algebra) -> bool:
    """A unit outside the box counts against the other answer's unit, but not against a bare number."""
    equality = Equality(algebra, ordered=a.ordered or b.ordered)
    if equality.answers(a.measured or a.text, b.measured or b.text):
        return True
    return bool(a.measured) != bool(b.measured) and equality.answers(a.text, b.text)


def same_answer(a: Answer, b: Answer, algebra: Algebra) -> bool:
    return a.context.allows(b.context) and same_parts(a, b, algebra)


def same_parts(a: Answer, b: Answer, algebra: Algebra) -> bool:
    """Whatever the words around them say."""
    if not same_value(a, b, algebra):
        return False
    is_other_verdict = a.text != b.text and parse(a.text) in VERDICTS
    if is_other_verdict and _PARTICULAR.sub("", a.text) == _PARTICULAR.sub("", b.text):
        return False  # "No, Tom is taller" and "No, Sam is taller"
    equal = Equality(algebra).answers
    one, other = ([part for part in x.earlier if not equal(part, x.measured or x.text)] for x in (a, b))
    return len(one) == len(other) and all(map(equal, one, other, strict=True))


def same_words(a: Answer | str, b: Answer | str) -> bool:
    """Where a response marks no answer: the same text, or the same bare label, such as "spam"."""
    one, other = _said(a), _said(b)
    return bool(one) and one == other and not _FAILURE.search(one)


def _said(response: Answer | str) -> str:
    if isinstance(response, Answer):
        return "" if response.earlier or any(response.context) else _said(normalise(response.text))
    label = _LABEL.fullmatch(response)
    return label[1].casefold() if label else response.strip()


def gives_answer(response: str, reference: str) -> bool:
    """Whether a response's final answer is the reference. Thinking is ignored.

    A bare reference takes its sense from the question, so "fell **7%**" gives "7%", but not "7% increase".
    """
    text = without_thinking(response)
    if (answer := find_answer(text)) is None:
        return same_words(text, reference)
    value, context = parse(reference), answer.context
    if not (isinstance(value, Quantity) and value.unit):
        return same_value(answer, Answer(reference, "boxed"), Algebra())
    # What is counted may be worded otherwise. A direction, such as "north" or "increase", may not.
    direction = value.unit.words & {stem(word) for word in words(reference) if not is_plural(word)}
    if value.unit.sense and value.unit.sense == context.senses:
        return answers_equal(answer.text, value.latex)
    if (context.after or context.senses) and not direction <= {*context.before, *context.after}:
        return False
    return same_value(answer, Answer(reference, "boxed", measured=reference), Algebra())
