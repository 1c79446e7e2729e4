"""How each model's scores become labels: as reported, and as judged when tuned on the same rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from evalcli.errors import InputError
from evalcli.inference.sample import Sample
from evalcli.planning.capabilities import Capabilities
from evalcli.planning.decisions import default_threshold
from evalcli.planning.plan import Plan
from evalcli.planning.rules import Objective
from evalcli.thresholds.cut import Cut, as_stored, at_least


def cuts(
    sample: Sample, plan: Plan, capabilities: Sequence[Capabilities], tune_on: Sample | None
) -> list[Cut]:
    if plan.threshold is not None:
        check_scores_to_cut("--threshold", sample, capabilities[0])
    return [_cut(sample, plan, model, able, tune_on) for model, able in enumerate(capabilities)]


def check_scores_to_cut(option: str, sample: Sample, able: Capabilities) -> None:
    if not able.scores:
        raise InputError(
            f"{option} needs scores, and there are only predicted labels. "
            f"Name a score column with --score, or leave {option} out."
        )
    if sample.task.is_exclusive:
        raise InputError(
            f"{option} needs one class to be positive, and {len(sample.data.labels):,} classes "
            "compete for the highest score. Add --positive CLASS."
        )


def _cut(sample: Sample, plan: Plan, model: int, able: Capabilities, tune_on: Sample | None) -> Cut:
    about, rule = sample.data.models[model], plan.threshold
    if not (able.scores and able.labels) or (about.has_pred and rule is None):
        return Cut()
    if sample.task.is_exclusive:
        return Cut(partial(at_least, sample.task, model, np.empty(0)))
    if not isinstance(rule, Objective):
        default = default_threshold(sample.logits)
        given = np.full(sample.outputs, default if rule is None else rule)
        return Cut(partial(at_least, sample.task, model, as_stored(about, given)), given)

    from evalcli.thresholds.tuning import tuned

    return tuned(sample, rule, model, tune_on)
