"""Split normalised text without looking inside its brackets."""

import re

# Any opening pairs with any closing, because of intervals such as [1, 8).
_BRACKET = r"(?P<open>\\begin\{\w+\}|\\?\{|[(\[])|(?P<close>\\end\{\w+\}|\\?\}|[)\]])"


def split(text: str, separator: str, *, skip: str = "(?!)") -> list[str]:
    """Parts and the separators between them, alternately, as `re.split` gives with a group."""
    pieces, start, depth = [], 0, 0
    for token in re.finditer(rf"{skip}|{_BRACKET}|(?P<separator>{separator})", text):
        depth += bool(token["open"]) - bool(token["close"])
        if token["separator"] and depth == 0:
            pieces += [text[start : token.start()].strip(), token[0].strip()]
            start = token.end()
    return [*pieces, text[start:].strip()]


def enclosed(text: str) -> tuple[str, str, str] | None:
    """The opening, the inside and the closing, if one pair of brackets holds all of the text."""
    depth, opening = 0, None
    for token in re.finditer(_BRACKET, text):
        opening = opening or token
        depth += 1 if token["open"] else -1
        if depth <= 0:
            if opening["open"] and opening.start() == 0 and token.end() == len(text):
                return opening[0], text[opening.end() : token.start()].strip(), token[0]
            break
    return None


def nesting(text: str) -> int:
    depth = deepest = 0
    for token in re.finditer(_BRACKET, text):
        depth = depth + 1 if token["open"] else max(depth - 1, 0)
        deepest = max(deepest, depth)
    return deepest
