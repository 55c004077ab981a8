"""What the default saves, against always thinking and never thinking.

python -m benchmarks.savings DATA                  replays the committed recording, with no model
python -m benchmarks.savings DATA --model NAME     measures a model, and resumes if it is run again

DATA holds the public sets that `turns.txt` names, as JSONL files.
"""

import asyncio
from collections import Counter
from statistics import fmean

from benchmarks.savings import paper, source
from benchmarks.savings.grading import is_right
from benchmarks.savings.measure import check, difference, on_record, play, record, replayed
from benchmarks.savings.turns import KINDS, read_turns

STRATEGIES = ("think", "auto", "fast")
CHECKED = KINDS[2:]


def report(model, kinds):
    rows, scores = [], {strategy: [] for strategy in STRATEGIES}
    for kind, turns in kinds.items():
        played = {each: results for each in STRATEGIES if any(results := replayed(model, turns, play, each))}
        count = on_record(played.values())
        report_routes(kind, turns, played)
        if count < min(paper.LEAST, len(turns)):
            print(f"  Only the first {count} are on record under every strategy, so it gets no row.")
            continue
        graded = turns[:count] if turns[0].gold else []
        right = {
            each: list(map(is_right_reply, graded, results, strict=False)) for each, results in played.items()
        }
        for strategy, results in played.items():
            scores[strategy] += right[strategy]
            costs = (fmean(getattr(each, cost) for each in results[:count]) for cost in ("tokens", "steps"))
            rows.append(
                [f"{kind} ({count})", *accuracy(right, strategy), *(f"{each:,.0f}" for each in costs)]
            )
    whole = {each: own for each, own in scores.items() if len(own) == len(scores["think"]) > 0}
    rows += [[f"all graded ({len(own)})", *accuracy(scores, each), "", ""] for each, own in whole.items()]
    print(
        "\n| Turns | Strategy | Right | Against `think`, points | Tokens | Steps |\n|---|---|--:|--:|--:|--:|"
    )
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n")


def accuracy(right, strategy):
    own = right[strategy]
    against = difference(own, right["think"]) if own and strategy != "think" else ""
    return f"`{strategy}`", str(sum(own)) if own else "", against


def is_right_reply(turn, played):
    return is_right(turn, played.reply)


def report_routes(kind, turns, played):
    """Why the default took its paths, and how the drafts that it adopted compare with thinking."""
    ours, theirs = (played.get(each, []) for each in ("auto", "think"))
    print(f"{kind}: {dict(Counter(each.details['reason'] for each in ours if each))}")
    rows = zip(turns, ours, theirs, strict=False)
    if adopted := [(t, a, b) for t, a, b in rows if a and b and a.details["reason"] == "draft confirmed"]:
        for side, strategy in enumerate(("auto", "think"), start=1):
            right = sum(is_right_reply(row[0], row[side]) for row in adopted if row[0].gold)
            tokens = fmean(row[side].tokens for row in adopted)
            print(f"  On {len(adopted)} confirmed drafts, {strategy}: {right} right, {tokens:,.0f} tokens")


def main():
    parser = source.parser(__doc__)
    parser.add_argument("--limit", type=int, help="turns of each kind (60)")
    parser.add_argument(
        "--kinds", nargs="+", default=KINDS, choices=KINDS, metavar="KIND", help=f"of {KINDS}"
    )
    parser.add_argument("--paper", action="store_true", help="also record JointThinking, lanes and a vote")
    arguments = parser.parse_args()
    kinds = {
        kind: turns
        for kind, turns in read_turns(arguments.data, arguments.limit).items()
        if kind in arguments.kinds
    }
    problems = [turn for kind in CHECKED for turn in kinds.get(kind, [])]

    model = source.model(arguments)
    if model.live:
        turns, methods = (
            [turn for each in kinds.values() for turn in each],
            [paper.METHODS["`joint`"], paper.vote],
        )
        rounds = [[(play, turn, strategy) for turn in turns] for strategy in STRATEGIES]
        rounds.append([(check, turn) for turn in problems])
        rounds += [[(how, turn) for how in methods for turn in problems]] * arguments.paper
        for jobs in rounds:  # in turn, since a later one reuses the passes of those before it
            asyncio.run(record(model, jobs, arguments.concurrency))

    report(model, kinds)
    for kind in (each for each in CHECKED if each in kinds):
        print(f"\nJointThinking on {kind}:")
        paper.report(model, kinds[kind])
        paper.report_check(model, kinds[kind])


if __name__ == "__main__":
    main()
