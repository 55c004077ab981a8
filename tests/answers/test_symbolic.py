import asyncio
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ft_graph.answers import Checker, answers_equal, symbolic

SLOW = r"\binom{10^{9}}{10^{8}}"  # small to write, and passes every guard


@pytest.fixture
def script(tmp_path):
    """Starts a script that has no main guard."""
    started = []

    def start(source):
        path = tmp_path / "script.py"
        path.write_text("import os, sys\nfrom ft_graph.answers import *\n" + textwrap.dedent(source))
        started.append(subprocess.Popen([sys.executable, path], stdin=-1, stdout=-1, stderr=-1, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize(
    "answer",
    [
        "10^{10^{10}}",
        "2^{2^{100}}",
        "1E1000000000",
        "(10^{9})!",
        "(" * 200 + "x" + ")" * 200,
        "x+" * 50_000 + "1",
    ],
    ids=lambda answer: answer[:12],
)
def test_a_monstrous_answer_equals_only_itself(answer):
    assert not answers_equal(answer, r"\sqrt{2}")
    assert answers_equal(answer, answer)


async def test_the_loop_runs_while_the_worker_is_stuck_and_queueing_is_not_counted(monkeypatch):
    def compare(a, b):
        responses = ({"text": rf"\boxed{{{answer}}}", "tool_calls": []} for answer in (a, b))
        return asyncio.create_task(Checker("math").acompare(*responses))

    monkeypatch.setattr(symbolic, "DEADLINE", 1.0)
    stuck = [compare(SLOW, n) for n in "12"]
    await asyncio.sleep(0.1)
    assert not any(task.done() for task in stuck)
    queued = compare("7z+z", "8z")
    assert [(await task).verdict for task in (*stuck, queued)] == ["disagree", "disagree", "agree"]


def test_one_comparison_has_one_deadline_however_many_parts_it_has(monkeypatch):
    asked, ask = [], symbolic._worker.ask
    monkeypatch.setattr(symbolic, "DEADLINE", 0.2)
    monkeypatch.setattr(symbolic._worker, "ask", lambda *args: asked.append(args) or ask(*args))
    assert not answers_equal(f"{SLOW}, {SLOW}+1, {SLOW}+2", f"{SLOW}+3, {SLOW}+4, {SLOW}+5")
    assert len(asked) == 1


def test_many_threads_each_get_their_own_reply():
    with ThreadPoolExecutor(8) as pool:
        verdicts = pool.map(lambda n: answers_equal(f"{n}(w+1)", f"{n}w+{n + n % 2}"), range(2, 42))
    assert list(verdicts) == [True, False] * 20


def test_a_killed_worker_is_replaced():
    assert answers_equal("u+u", "2u")
    os.killpg(symbolic._worker._process.pid, signal.SIGKILL)
    symbolic._worker._process.wait()
    assert answers_equal("u+u+u", "3u")


def test_a_plain_script_and_its_fork_get_answers_without_importing_sympy(script):
    process = script("""
        import warnings
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        warm_up()
        assert answers_equal("x+x", "2x")
        if os.fork() == 0:
            sys.exit(not answers_equal("y+y", "2y"))
        assert os.wait()[1] == 0 and answers_equal("z+z", "2z")
        print({"sympy", "math_verify"} & set(sys.modules))
    """)
    assert process.communicate(timeout=100) == ("set()\n", "")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_parent(script, ending):
    process = script(f"""
        print(answers_equal("x+x", "2x"), flush=True)
        if input():
            print(flush=True)
            answers_equal({SLOW!r}, "1")
    """)
    assert process.stdout.readline() == "True\n"
    workers = psutil.Process(process.pid).children(recursive=True)
    assert len(workers) == 2
    print(ending or "", file=process.stdin, flush=True)
    if ending:
        process.stdout.readline()
        process.send_signal(ending)
    process.communicate(timeout=30)  # the workers hold the same stderr, so this waits for them too
    _, left = psutil.wait_procs(workers, timeout=1)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
