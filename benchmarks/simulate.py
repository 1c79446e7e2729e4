"""Do the intervals, verdicts and flags mean what they say? Seeded simulations with known truth.

    python benchmarks/simulate.py [PATTERN ...] [--trials N]

A population's values are those of a sample of four million rows.
"""

import argparse
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import evalcli

POPULATION = 4_000_000
Columns = dict[str, Any]
Random = np.random.Generator


def sigmoid(logit: Any) -> Any:
    return 1 / (1 + np.exp(-logit))


def binary(random: Random, rows: int, offset: float = -1.4) -> Columns:
    """Calibrated scores. The offsets -3.35, -1.4 and 0 give 10%, 30% and 50% positives."""
    score = sigmoid(offset + 2 * random.standard_normal(rows))
    return {"y_true": random.random(rows) < score, "y_score": score}


def weighted(random: Random, rows: int) -> Columns:
    return {**binary(random, rows), "w": random.lognormal(0, 0.7, rows)}


def regression(random: Random, rows: int) -> Columns:
    """A skewed target with Laplace errors."""
    signal = 20 + 10 * random.gamma(2, size=rows)
    return {"y_true": signal + random.laplace(0, 2 * 2**0.5, rows).clip(-19), "y_pred": signal}


def multiclass(random: Random, rows: int) -> Columns:
    logits = 2 * random.standard_normal((4, rows)) + np.array([[1], [0.5], [0], [-0.5]])
    chances = np.exp(logits) / np.exp(logits).sum(axis=0)
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=0)
    return {"y_true": truth, **{f"prob_{label}": own for label, own in enumerate(chances)}}


def multilabel(random: Random, rows: int) -> Columns:
    """A row's labels share what the model sees, and what it does not."""
    seen = random.standard_normal(rows) + 1.5 * random.standard_normal((5, rows)) - 1
    truth = random.random((5, rows)) < sigmoid(seen + 1.5 * random.standard_normal(rows))
    columns = {f"true_{label}": own for label, own in zip("abcde", truth, strict=True)}
    return columns | {
        f"prob_{label}": own for label, own in zip("abcde", sigmoid(seen), strict=True)
    }


def grouped(random: Random, rows: int) -> Columns:
    """Groups of ten rows that share their truth and most of their score."""
    group = np.arange(rows) // 10
    shared = binary(random, rows // 10)
    logit = np.log(shared["y_score"] / (1 - shared["y_score"]))[group]
    score = sigmoid(logit + 0.5 * random.standard_normal(rows))
    return {"y_true": shared["y_true"][group], "y_score": score, "g": group}


def grouped_regression(random: Random, rows: int) -> Columns:
    group = np.arange(rows) // 10
    shared = regression(random, rows // 10)
    pred = shared["y_pred"][group] + random.standard_normal(rows)
    return {"y_true": shared["y_true"][group], "y_pred": pred, "g": group}


def two_models(random: Random, rows: int, noise: tuple[float, float] = (0.7, 0.7)) -> Columns:
    logit = -1.4 + 2 * random.standard_normal(rows)
    own, old = (sigmoid(logit + size * random.standard_normal(rows)) for size in noise)
    return {"y_true": random.random(rows) < sigmoid(logit), "y_score": own, "old": old}


def two_regressions(random: Random, rows: int) -> Columns:
    columns = regression(random, rows)
    own, old = columns["y_pred"] + 2 * random.standard_normal((2, rows))
    return {**columns, "y_pred": own, "old": old}


class Scene(NamedTuple):
    draw: Callable[[Random, int], Columns]
    options: dict[str, Any]
    evaluate: Callable[..., evalcli.Report] = evalcli.classify

    def report(self, random: Random, rows: int, **more: Any) -> evalcli.Report:
        return self.evaluate(self.draw(random, rows), **self.options, **more)


SCENES = {
    "binary, 10% positive": Scene(partial(binary, offset=-3.35), {}),
    "binary, 30% positive": Scene(binary, {}),
    "binary, 50% positive": Scene(partial(binary, offset=0), {}),
    "weighted": Scene(weighted, {"weight": "w"}),
    "regression": Scene(regression, {}, evalcli.regress),
    "multiclass": Scene(multiclass, {}),
    "multilabel": Scene(multilabel, {"truth": "true_*", "score": "prob_*"}),
    "100 groups": Scene(grouped, {"group": "g"}),
    "100 groups, regression": Scene(grouped_regression, {"group": "g"}, evalcli.regress),
    "two models": Scene(two_models, {"vs": "old"}),
    "two tuned models": Scene(two_models, {"vs": "old", "threshold": "max:f1"}),
    "two regressions": Scene(two_regressions, {"vs": "old"}, evalcli.regress),
}
Outcomes = Iterator[tuple[str, float]]


@cache
def population(scene: str) -> dict[str, float | None]:
    report = SCENES[scene].report(np.random.default_rng(0), POPULATION)
    return {name: estimate.value for name, estimate in report.metrics.items()}


def coverage(scene: str, rows: int, random: Random) -> Outcomes:
    for name, found in SCENES[scene].report(random, rows).metrics.items():
        if found.low is not None:
            yield name, found.low <= population(scene)[name] <= found.high


def false_verdicts(scene: str, random: Random) -> Outcomes:
    for name, found in SCENES[scene].report(random, 1000).versus["old"].items():
        if found.verdict:
            yield name, found.verdict != "unclear"


def false_flags(scene: str, random: Random) -> Outcomes:
    draw, options, evaluate = SCENES[scene]
    for rows in (1000, 10_000):
        columns = {**draw(random, rows), "part": random.integers(20, size=rows)}
        slices = evaluate(columns, by="part", **options).slices
        yield f"{rows:,} rows", any(part.flagged for part in slices)


def gain_found(random: Random) -> Outcomes:
    """The two AUCs are 0.01 apart."""
    columns = two_models(random, 1000, noise=(0.2, 0.5))
    own = evalcli.classify(columns, vs="old", metric="roc_auc")
    old = evalcli.classify(columns, score="old", metric="roc_auc")
    yield "mean gain", own["roc_auc"].value - old["roc_auc"].value
    yield "paired", own.versus["old"]["roc_auc"].verdict == "better"
    yield "separate intervals", own["roc_auc"].low > old["roc_auc"].high


@cache
def population_sweep(scene: str) -> Any:
    at = np.linspace(0, 1, 10_001).tolist()
    return SCENES[scene].report(np.random.default_rng(0), POPULATION, sweep_at=at).sweep


def true_value(scene: str, metric: str, report: evalcli.Report) -> float:
    sweep = population_sweep(scene)
    return float(np.interp(report.threshold.value, sweep["threshold"], sweep[metric]))


def tuned_bias(scene: str, random: Random) -> Outcomes:
    report = SCENES[scene].report(random, 1000, threshold="max:f1", metric="f1")
    yield (
        "cross-validated",
        report.threshold.cross_validated["f1"].value - true_value(scene, "f1", report),
    )


def tuned_optimism(scene: str, random: Random) -> Outcomes:
    report = SCENES[scene].report(random, 1000, threshold="max:f1", metric="f1")
    yield "in-sample", report["f1"].value - true_value(scene, "f1", report)


def recall_held(scene: str, rule: str, random: Random) -> Outcomes:
    options = {"threshold": "max:precision", "subject_to": f"{rule}>=0.9", "metric": "recall"}
    yield rule, true_value(scene, "recall", SCENES[scene].report(random, 1000, **options)) >= 0.9


class Experiment(NamedTuple):
    name: str
    trial: Callable[[Random], Outcomes]
    low: float = -np.inf  # what each mean outcome should lie between
    high: float = np.inf


def experiments() -> Iterator[Experiment]:
    for scene in SCENES:
        if scene.startswith("two"):
            yield Experiment(
                f"called different: {scene}", partial(false_verdicts, scene), 0.03, 0.07
            )
        elif "groups" in scene:
            yield Experiment(f"coverage: {scene}", partial(coverage, scene, 1000), 0.92)
        else:
            name = f"coverage: {scene}"
            yield Experiment(f"{name}, 1,000 rows", partial(coverage, scene, 1000), 0.93, 0.97)
            yield Experiment(f"{name}, 100 rows", partial(coverage, scene, 100), 0.90)
    for scene in ("binary, 10% positive", "binary, 30% positive", "regression", "multiclass"):
        yield Experiment(f"any of 20 slices flagged: {scene}", partial(false_flags, scene), 0, 0.07)
    yield Experiment("AUC gain of 0.01 found", gain_found)
    for scene in ("binary, 10% positive", "binary, 30% positive"):
        yield Experiment(f"bias of tuned f1: {scene}", partial(tuned_bias, scene), -0.01, 0.01)
        yield Experiment(f"bias of tuned f1: {scene}", partial(tuned_optimism, scene))
        name = f"constraint of 0.9 holds: {scene}"
        yield Experiment(name, partial(recall_held, scene, "recall.low"), 0.95)
        yield Experiment(name, partial(recall_held, scene, "recall"))


def means(experiment: Experiment, trials: int) -> dict[str, float]:
    outcomes = defaultdict(list)
    for trial in range(trials):
        for name, outcome in experiment.trial(np.random.default_rng([1, trial])):
            outcomes[name].append(outcome)
    return {name: float(np.mean(found)) for name, found in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--trials", type=int, default=2000)
    given = parser.parse_args()
    chosen = [e for e in experiments() if any(re.search(p, e.name) for p in given.patterns)]
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(partial(means, trials=given.trials), chosen)
        for experiment, found in zip(chosen, results, strict=True):
            outside = [
                n for n, mean in found.items() if not experiment.low <= mean <= experiment.high
            ]
            figures = (f"{n} {mean:.3f}{' MISSED' * (n in outside)}" for n, mean in found.items())
            print(f"{experiment.name}\n    {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
