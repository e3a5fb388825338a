"""Runs the experiment: `python -m benchmarks.experiment`."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.experiment import report, tasks
from benchmarks.experiment.methods import methods_for
from benchmarks.experiment.network import Budget, Trainer
from benchmarks.experiment.scores import Score, score

# With a quarter of the examples and more inputs, PBS needs far more weight decay.
SYNTHETIC_BUDGET = Budget(decays=(0.003, 0.03, 0.1, 0.3))
PBS_BUDGET = Budget(decays=(0.1, 1.0, 3.0, 10.0))


def run(task_for: Callable[[int], tasks.Task], budget: Budget, seeds: int) -> list[Score]:
    started, first = time.monotonic(), task_for(0)
    trainer, methods = Trainer(first.pool, budget), methods_for(first.pool)
    scores = [row for seed in range(seeds) for row in score(task_for(seed), seed, trainer, methods)]
    seconds = time.monotonic() - started
    print(f"{first.data}, m = {first.identities}: {seconds:.0f} s", file=sys.stderr)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.experiment")
    parser.add_argument("--out", type=Path, default=Path("build/experiment"), help="%(default)s")
    parser.add_argument("--seeds", type=int, default=5, help="at least 2; %(default)s")
    parser.add_argument(
        "--pbs",
        type=Path,
        default=Path(__file__).parents[3] / "shared/data/pbs",
        help="the folder of pbs.parquet; without it only the synthetic tasks run",
    )
    arguments = parser.parse_args()
    if arguments.seeds < 2:
        parser.error("a spread needs at least 2 seeds")

    plan: list[tuple[Callable[[int], tasks.Task], Budget]] = [
        (partial(tasks.synthetic, groups), SYNTHETIC_BUDGET) for groups in tasks.SYNTHETIC_GROUPS
    ]
    if (arguments.pbs / "pbs.parquet").exists():
        for known in tasks.PBS_KNOWN:
            plan.append((partial(_whatever_the_seed, tasks.pbs(arguments.pbs, known)), PBS_BUDGET))
    else:
        print(f"No pbs.parquet in {arguments.pbs}: leaving PBS out.", file=sys.stderr)

    arguments.out.mkdir(parents=True, exist_ok=True)
    scores = pd.DataFrame([row for step in plan for row in run(*step, arguments.seeds)])
    scores.to_csv(arguments.out / "scores.csv", index=False)
    report.plot(scores, arguments.out / "results.png")
    print(report.tables(scores))


def _whatever_the_seed(task: tasks.Task, seed: int) -> tasks.Task:
    return task


if __name__ == "__main__":
    main()
