"""Plots which codebook entries each kind of problem reads, as LC-FT's figure 4a does.

python -m benchmarks.activations runs/codebook/none/portable problems.jsonl activations.png
"""

import argparse
import math

import torch
from matplotlib.figure import Figure

from ft_graph import Policy
from ft_graph.backends.embedded.weights import load_weights
from ft_graph.dialects import Dialect
from ft_graph.evaluation.problems import Problem, read_problems
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.model import LatentModel
from ft_graph.training.lessons import Lessons
from ft_graph.training.progress import track

TOP = 10


@torch.no_grad()
def activations(checkpoint: Checkpoint, problems: list[Problem]) -> torch.Tensor:
    """Each problem's attention over the entries, averaged over slots and heads: [problems, M]."""
    config, codebook, found = checkpoint.config, checkpoint.codebook, []
    latent = LatentModel(load_weights(config.base.name), checkpoint)
    lessons = Lessons(Dialect.load(config.base.name), Policy(task=config.task), config.slot_ids)

    def note(_, inputs: tuple[torch.Tensor, torch.Tensor]) -> None:
        found.append(codebook.attention(*inputs)[codebook.is_slot(inputs[1])].mean((0, 1)).cpu())

    codebook.register_forward_pre_hook(note)
    for prompt, slots in map(lessons.slotted, track(problems, "Activations")):
        latent(torch.tensor([[*prompt, *slots]], device=latent.model.device))
    return torch.stack(found)


def draw(rows: torch.Tensor, kinds: list[str]) -> Figure:
    """Entries are ordered by the first principal component, so those that move together are neighbours."""
    order, entries = torch.linalg.svd(rows - rows.mean(0), full_matrices=False).Vh[0].argsort(), rows.shape[1]
    names = sorted(set(kinds))
    figure = Figure((8, 0.8 + 1.15 * len(names)), layout="constrained")
    panels = figure.subplots(len(names), sharex=True, sharey=True, squeeze=False)[:, 0]
    for name, axes in zip(names, panels, strict=True):
        ours = rows[[kind == name for kind in kinds]][:, order]
        mass = ours.topk(TOP).values.sum(1).mean()
        entropy = torch.special.entr(ours).sum(1).mean() / math.log(entries)
        peaks = ours.mean(0).topk(TOP)
        axes.vlines(range(entries), 0, ours.mean(0), linewidth=0.8)
        axes.plot(peaks.indices, peaks.values, ".", color="tab:red")
        axes.set_title(f"{name}: top-{TOP} mass {mass:.3f}, entropy {entropy:.3f}", loc="left", fontsize=10)
    figure.supxlabel(
        f"codebook entry (even attention: top-{TOP} mass {TOP / entries:.3f}, entropy 1)", size=10
    )
    figure.supylabel("mean attention", size=10)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("checkpoint", "problems", "plot"):
        parser.add_argument(argument)
    arguments = parser.parse_args()
    problems = read_problems(arguments.problems)
    found = activations(Checkpoint.load(arguments.checkpoint), problems)
    draw(found, [problem.kind or "all" for problem in problems]).savefig(arguments.plot, dpi=110)
