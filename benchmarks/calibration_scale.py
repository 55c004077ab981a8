"""Times `ft-graph calibrate` on a large recording, and its replay against the compiled graph's.

python -m benchmarks.calibration_scale 100000
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.import_recorded import import_rows
from ft_graph import create_graph
from ft_graph.evaluation.clock import run_virtually
from ft_graph.evaluation.strategies import THINK


def rows(count: int) -> list[dict]:
    """Questions with a Thinking and a NoThinking pass each, both right nine times in ten."""
    rng = random.Random(0)

    def output(answer: int, tokens: int) -> dict:
        return {"answer": answer + (rng.random() < 0.1), "tokens": rng.randint(tokens // 2, 2 * tokens)}

    return [
        {"id": str(n), "model": "made-up", "question": f"What is {n} + {n}?", "answer": str(2 * n)}
        | {"thinking": output(2 * n, 600), "nothinking": output(2 * n, 120)}
        for n in range(count)
    ]


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = import_rows(rows(count), Path(folder), "made-up")
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "ft_graph.cli", "calibrate", folder], check=True)
        wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{2 * count:,} passes: {wall:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss >> 10} MB")

    trials, graph = run.trials()[:500], create_graph(run.player.model)

    async def compiled() -> None:
        for trial in trials:
            context = {"strategy": "think", "task": "math", "seed": trial.seed}
            await graph.ainvoke({"messages": [("user", trial.problem.question)]}, context=context)

    seconds = []
    for replay in (lambda: run.evaluate([THINK], trials), lambda: run_virtually(compiled())):
        start = time.process_time()
        replay()
        seconds.append(time.process_time() - start)
    print(f"Replay, grading included, is {seconds[1] / seconds[0]:.0f}x as fast as the compiled graph.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=100_000)
    main(parser.parse_args().count)
