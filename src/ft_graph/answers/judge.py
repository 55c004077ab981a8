"""Runs a problem's tests so that they pass only if a check was made and none failed, however they report it.

The harness loads this file on its own, so it imports nothing but the standard library.
"""

import ast
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

PROGRAM, TESTS = "<program>", "<tests>"
_JUDGE = "__judge__"
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_PLAIN = {type(None), bool, int, float, complex, str, bytes, set, frozenset}
_NOTHING = "\0no answer is this"
_DECOYS = object(), -(7**40), -(7.0**40), _NOTHING, [_NOTHING], (_NOTHING,), {_NOTHING}, {_NOTHING: 0}


def fault_of(tests: ast.Module) -> str | None:
    """Why these tests cannot tell a right program from a wrong one, as far as reading them shows."""
    idle = {each.name: each for each in tests.body if isinstance(each, _FUNCTIONS)}
    called = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
    waiting = [each for each in tests.body if not isinstance(each, _FUNCTIONS)]
    for name in [name for name in idle if name.startswith("test")]:
        waiting.append(test := idle.pop(name))
        patched = any("patch" in ast.unparse(each) for each in test.decorator_list)
        if len(test.args.args) > len(test.args.defaults) and name not in called and not patched:
            return f"nothing gives {name} its arguments"
    while waiting:
        for node in ast.walk(waiting.pop()):
            if isinstance(node, ast.Assert) or _asserts(node) or _aborts(node):
                return None
            if isinstance(node, ast.Name) and node.id in idle:
                waiting.append(idle.pop(node.id))
    return "the tests run nothing that can fail; write them as assert statements or test_ functions"


def _callee(node: ast.AST) -> str:
    return getattr(node.func, "attr", getattr(node.func, "id", "")) if isinstance(node, ast.Call) else ""


def _asserts(node: ast.AST) -> bool:
    """As `self.assertEqual`, `numpy.testing.assert_allclose` and `pytest.raises` do."""
    return _callee(node).startswith(("assert", "raises"))


def _aborts(node: ast.AST) -> bool:
    """Whether it is a way to fail that a right program never reaches."""
    if isinstance(node, ast.Call) and _callee(node) == "exit":
        return any(getattr(status, "value", True) for status in node.args)
    return isinstance(node, ast.Raise) or _callee(node) == "fail"


class _Watched(ast.NodeTransformer):
    """Makes the tests tell the judge of each check, each value that is compared and each test that starts."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        match node := super().generic_visit(node):
            case ast.Assert():
                node.test = _tell("asserted", node.test, ast.Constant(node.lineno))
            case ast.Compare():
                node.left, *node.comparators = (_tell("compared", x) for x in (node.left, *node.comparators))
            case ast.Call() if _asserts(node):
                node.args = [x if isinstance(x, ast.Starred) else _tell("compared", x) for x in node.args]
                node.func = _tell("checked", node.func)
            case ast.Call() if ast.unparse(node.func) == "pytest.main":  # it would look for a file
                return ast.Constant(0)
            case ast.FunctionDef() | ast.AsyncFunctionDef() if node.name.startswith("test"):
                node.body.insert(0, ast.Expr(_tell("start", ast.Constant(node.name))))
        return node


def _tell(method: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(_JUDGE, ast.Load()), method, ast.Load()), list(arguments), [])


class Judge:
    def __init__(self, program: str, tests: str) -> None:
        self.program, self.tests = program, tests
        self.has_checked = False
        self.failures: list[str] = []  # kept here, since the tests may catch what is raised
        self.started: set[object] = set()

    def run(self, namespace: dict[str, Any]) -> None:
        """Runs the program, the tests' statements, and then each test that those did not. Raises to fail."""
        if "unittest" in self.program + self.tests:
            self._watch_unittest()
        # The program's own `if __name__ == "__main__"` block is a demonstration, but the tests' must run.
        namespace["__name__"] = "program"
        exec(compile(self.program, PROGRAM, "exec"), namespace)
        namespace |= {"__name__": "__main__", _JUDGE: self}
        tree = ast.parse(self.tests, TESTS)
        self.has_checked = any(map(_aborts, ast.walk(tree)))
        try:
            exec(compile(ast.fix_missing_locations(_Watched().visit(tree)), TESTS, "exec"), namespace)
        except SystemExit as ending:
            frames = inspect.getinnerframes(ending.__traceback__, 0) if ending.__traceback__ else []
            if ending.code or any(frame.filename == PROGRAM for frame in frames):
                raise
        for test in self._not_started(namespace):
            if inspect.iscoroutine(result := test()):
                import asyncio  # slow to import, and seldom needed

                result = asyncio.run(result)
            if result is False:
                self.failures.append(f"{test.__name__} returned False.")
        if self.failures:
            raise AssertionError(self.failures[0])
        if not self.has_checked:
            raise AssertionError("The tests made no check, so any program would pass.")

    def asserted(self, claim: object, line: int) -> bool:
        if not (holds := bool(self.checked(claim))):
            self.failures.append(f"The assertion on line {line} of the tests failed.")
        return holds

    def checked[T](self, value: T) -> T:
        self.has_checked = True
        return value

    def compared[T](self, value: T) -> T:
        for part in _parts(value):
            name = type(part).__name__
            if _equals_anything(part) and not (name == "_ANY" and "ANY" in self.tests):  # unittest.mock's
                self.failures.append(f"An object of class {name} claims to equal anything.")
        return value

    def start(self, name: str) -> None:
        self.started.add(name)

    def _not_started(self, namespace: dict[str, Any]) -> Iterator[Callable[[], object]]:
        """What unittest or pytest would find, among what the tests defined."""
        unittest = sys.modules.get("unittest")
        for name, value in list(namespace.items()):
            if getattr(value, "__module__", None) != "__main__" or name in self.started:
                continue
            if inspect.isfunction(value) and name.startswith("test"):
                yield value
            elif inspect.isclass(value) and unittest and issubclass(value, unittest.TestCase):
                if value not in self.started:
                    suite = unittest.defaultTestLoader.loadTestsFromTestCase(value)
                    yield partial(self._note, suite.run(unittest.TestResult()))
            elif inspect.isclass(value) and name.startswith("Test"):
                for method in [each for each in dir(value) if each.startswith("test")]:
                    if setup := getattr(instance := value(), "setup_method", None):
                        setup(*[method][: len(inspect.signature(setup).parameters)])
                    yield getattr(instance, method)

    def _watch_unittest(self) -> None:
        """Whichever runner runs a case, its result counts. `main` neither exits nor reads our arguments."""
        import unittest

        run, main = unittest.TestCase.run, unittest.main

        def run_and_note(case: unittest.TestCase, result: Any = None) -> Any:
            result = run(case, result)
            if type(case).__module__ == "__main__":
                self.started.add(type(case))
                self._note(result)
            return result

        unittest.TestCase.run = run_and_note  # type: ignore[assignment]
        unittest.main = lambda *_, **__: main(argv=[TESTS], exit=False)  # type: ignore[assignment]

    def _note(self, result: Any) -> None:
        for case, trace in result.errors + result.failures:
            if type(getattr(case, "test_case", case)).__module__ != "program":
                self.failures.append(trace)


def _parts(value: object) -> Iterator[object]:
    """The objects in a value, at any depth, whose class may have its own idea of equality."""
    waiting, seen = [value], set()
    while waiting:
        if type(part := waiting.pop()) in _PLAIN or id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, dict | list | tuple | deque):
            waiting += part.values() if isinstance(part, dict) else part
        if type(part) not in (dict, list, tuple):
            yield part


def _equals_anything(value: object) -> bool:
    for decoy in _DECOYS:
        with suppress(Exception):  # an honest `__eq__` may expect its own class
            if value == decoy or (value != decoy) is False:
                return True
    return False
