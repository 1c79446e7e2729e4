"""What to work out: first from the options alone, then narrowed to what the data holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike

import numpy as np

from evalcli.analysis.evaluation import BASELINE
from evalcli.analysis.rules import (
    Objective,
    Rule,
    Versus,
    number,
    parse_cost,
    parse_rule,
    parse_threshold,
)
from evalcli.errors import InputError, listing, suggestion
from evalcli.metrics.kinds import (
    CLASSIFICATION,
    REGRESSION,
    Metric,
    OfArrays,
    OfBins,
    OfClasses,
    OfSteps,
)
from evalcli.metrics.registry import Settings, defaults, find, is_per_class
from evalcli.options import Options
from evalcli.records import record
from evalcli.summaries.rows import Dataset, Model, Rows
from evalcli.urls import public_name

LabelFinder = Callable[[str, Sequence[str]], int | None]


@record
class Plan:
    """The options, parsed. Making one needs no data, so a misspelling is caught at once."""

    options: Options
    settings: Settings
    named: Sequence[Metric]
    threshold: float | Objective | None
    sweep_at: Sequence[float] | None  # empty for every distinct score
    require: Sequence[Rule]
    require_each: Sequence[Rule]

    @staticmethod
    def of(options: Options) -> Plan:
        settings = Settings(parse_cost(options.cost), options.quantile)
        every_score = [text.lower() for text in options.sweep_at] == ["all"]
        plan = Plan(
            options,
            settings,
            [find(name, settings) for names in options.metric for name in _names(names)],
            parse_threshold(options.threshold, options.subject_to, settings),
            [] if every_score else [number(at, "--sweep-at") for at in options.sweep_at] or None,
            [parse_rule(text, settings) for text in options.require],
            [parse_rule(text, settings) for text in options.require_each],
        )
        plan._check()
        return plan

    @property
    def rules(self) -> list[Rule]:
        return [*self.require, *self.require_each]

    @property
    def mentioned(self) -> list[Metric]:
        """Every metric that an option names."""
        chosen = self.threshold
        tuned = [chosen, *chosen.bounds] if isinstance(chosen, Objective) else []
        return [*self.named, *(item.metric for item in (*self.rules, *tuned))]  # type: ignore[attr-defined]

    def _check(self) -> None:
        options = self.options
        if options.tune_on is not None and not isinstance(self.threshold, Objective):
            raise InputError("--tune-on chooses a threshold: say how, such as --threshold max:f1.")
        for metric in self.mentioned:
            if metric.name == "cost" and not self.settings.cost:
                raise InputError("cost needs the price of each outcome: add --cost fp=1,fn=20.")
            if ("regression" in metric.tasks) != (options.command == "regress") and not metric.user:
                other = "classify" if options.command == "regress" else "regress"
                raise InputError(f"{metric.name} is a metric of `evalcli {other}`.")
        # An unnamed rival is called by part of its path or column, which only reading can tell.
        spellings = [name or public_name(str(source)) for name, source in options.vs]
        for rule in self.rules:
            if not isinstance(rule, Versus) or rule.rival == BASELINE:
                continue
            if not any(rule.rival.casefold() in text.casefold() for text in spellings):
                raise _no_such_rival(rule, spellings)


def _names(text: str) -> list[str]:
    return [text] if "[" in text else text.split(",")


def _no_such_rival(rule: Versus, rivals: Sequence[str]) -> InputError:
    return InputError(
        f"The rule '{rule.text}' names no model: there is {listing([BASELINE, *rivals])}."
        f"{suggestion(rule.rival, [BASELINE, *rivals])} Add another with --vs."
    )


@record
class Offer:
    """What a model's columns make possible."""

    labels: bool
    scores: bool
    probabilities: bool
    confidence: bool
    ranking: bool = True  # its order of the rows may be compared

    def serves(self, metric: Metric) -> bool:
        if isinstance(metric, OfBins) and self.confidence:
            return True
        if isinstance(metric, OfSteps) and not self.ranking:
            return False
        return metric.needs == "values" or bool(getattr(self, metric.needs))


def offers(data: Dataset, plan: Plan, notes: list[str]) -> list[Offer]:
    found: list[Offer] = []
    for index, model in enumerate(data.models):
        scores = model.score_range is not None
        probabilities = scores and (plan.options.logits or model.is_in_unit_range)
        if probabilities and data.task == "multiclass" and not plan.options.logits:
            probabilities = all(data.parts.gather(partial(_sum_to_one, index)))
            if not probabilities and index == 0:
                notes.append(
                    "The scores of a row do not add up to 1, so they are not probabilities."
                )
        decided = plan.threshold is not None or probabilities or data.task == "multiclass"
        labels = model.has_pred or (scores and decided)
        offer = Offer(labels, scores, probabilities, model.has_confidence)
        if _is_on_other_scale(model, data.models[0]):
            offer = _free_of_scale(offer, model, data, plan)
            own = found[0]
            lacks = own.labels > offer.labels or own.probabilities > offer.probabilities
            if lacks or not offer.ranking:
                notes.append(
                    f"The scores of {model.name} run from {model.span}, on another scale than this "
                    "model's, so whatever depends on the scale is not compared."
                )
        found.append(offer)
    return found


def _is_on_other_scale(rival: Model, own: Model) -> bool:
    """Probabilities, points from 0 up, and values of either sign are three scales."""
    if not (rival.score_range and own.score_range):
        return False
    # A linear model's scores overshoot 0 and 1 a little, and 0.5 still means the same.
    is_far = any(abs(end - 0.5) > 1 for end in (*rival.score_range, *own.score_range))
    differs = rival.is_in_unit_range != own.is_in_unit_range
    return is_far and (differs or rival.is_signed != own.is_signed)


def _free_of_scale(offer: Offer, rival: Model, data: Dataset, plan: Plan) -> Offer:
    """Without what --logits or a given threshold, meant for the evaluated model, would misjudge."""
    is_no_logit = plan.options.logits and not rival.is_signed
    is_default_wrong = plan.threshold is None and is_no_logit and not rival.has_pred
    is_cut_wrong = isinstance(plan.threshold, float) or is_default_wrong
    # Softmax reorders a class's scores, so logits and probabilities do not rank alike.
    is_reordered = data.task == "multiclass" and rival.is_signed != data.models[0].is_signed
    return replace(
        offer,
        labels=offer.labels and (data.task == "multiclass" or not is_cut_wrong),
        probabilities=offer.probabilities and not is_no_logit,
        ranking=not is_reordered,
    )


def _sum_to_one(model: int, rows: Rows) -> bool:
    """As nearly as the decimals that the scores were rounded to allow."""
    score = rows.models[model].score
    assert score is not None
    gap = np.abs(score.sum(axis=0) - 1)
    off = np.flatnonzero(gap > 0.01)
    gap, score = gap[off], score[:, off]
    excused = np.zeros(len(off), bool)
    for decimals in range(1, 6):
        rounded = (np.abs(score.round(decimals) - score) < 1e-7).all(axis=0)
        excused |= rounded & (gap <= min(len(score) * 0.501 * 10.0**-decimals, 0.5))
    return bool(excused.all())


def for_data(plan: Plan, data: Dataset, label_index: LabelFinder) -> Plan:
    """The plan with its classes and rivals spelled as the data spells them."""

    def metric_here(metric: Metric) -> Metric:
        if metric.label is None:
            return metric
        index = label_index(metric.label, data.labels)
        if index is None:
            raise InputError(f"{metric.name} names no class: there are {listing(data.labels)}.")
        name, label = metric.name.partition("[")[0], data.labels[index]
        if data.task != "binary":
            return replace(metric, name=f"{name}[{label}]", label=label, tasks=(data.task,))
        if index == 0:
            raise InputError(
                f"{metric.name}: the positive class is '{data.labels[1]}'. "
                f"To measure the other, add --positive {label}."
            )
        return replace(metric, name=name, label=None)

    def rule_here(rule: Rule) -> Rule:
        rule = replace(rule, metric=metric_here(rule.metric))
        if not isinstance(rule, Versus) or rule.rival == BASELINE:
            return rule
        rivals = [model.name for model in data.models[1:]]
        alike = [name for name in rivals if name.casefold() == rule.rival.casefold()]
        if rule.rival not in rivals and len(alike) != 1:
            raise _no_such_rival(rule, rivals)
        return rule if rule.rival in rivals else replace(rule, rival=alike[0])

    return replace(
        plan,
        named=[metric_here(metric) for metric in plan.named],
        require=[rule_here(rule) for rule in plan.require],
        require_each=[rule_here(rule) for rule in plan.require_each],
    )


def chosen_metrics(plan: Plan, data: Dataset, offer: Offer) -> list[Metric]:
    """The metrics to report, each once."""
    wanted = [*plan.named, *(rule.metric for rule in plan.rules)]
    for metric in plan.mentioned[len(wanted) :]:
        # With several labels, a threshold's metric is reported as its mean over them.
        if data.task == "binary" or not isinstance(metric, OfClasses):
            name = metric.name + ("" if data.task == "binary" else "_macro")
            wanted.append(find(name, plan.settings))
    is_cost_unused = not plan.named and not any("cost" in metric.name for metric in wanted)
    if plan.settings.cost and data.task != "binary" and is_cost_unused:
        if data.task == "multiclass":
            raise InputError("--cost prices the errors on one class: add --positive CLASS.")
        wanted.append(find("cost_micro", plan.settings))
    for metric in wanted:
        _check_available(metric, data, offer)
    usual = [] if plan.named else filter(offer.serves, defaults(data.task, plan.settings))
    highlighted = {metric.name for metric in wanted}
    chosen = {}
    for metric in (*usual, *wanted):
        if metric.name in highlighted:
            metric = replace(metric, headline=(data.task,))
        if metric.two_class_high and len(data.labels) == 2:
            metric = replace(metric, high=metric.two_class_high)
        chosen[metric.name] = metric
    return list(chosen.values())


def _check_available(metric: Metric, data: Dataset, offer: Offer) -> None:
    name = metric.name
    if data.task not in metric.tasks:
        if is_per_class(metric) and not isinstance(metric, OfClasses):
            raise InputError(
                f"With {len(data.labels):,} classes, say which {name}: {name}_macro, "
                f"{name}_weighted, '{name}[{data.labels[0]}]', or --positive CLASS."
            )
        raise InputError(f"{name} is for {' and '.join(metric.tasks)} tasks; this is {data.task}.")
    if name == "kappa_quadratic" and not all(map(_is_number, data.labels)):
        raise InputError(f"{name} needs labels that are numbers, not {listing(data.labels)}.")
    if offer.serves(metric):
        return
    if metric.needs == "labels":
        raise InputError(f"{name} needs predicted labels: add a --threshold for the scores.")
    if not offer.scores:
        raise InputError(f"{name} needs scores, and there are only labels. Name some with --score.")
    raise InputError(
        f"{name} needs probabilities: scores from 0 to 1, adding up to 1 over a row's classes. "
        "If these are logits, add --logits."
    )


def _is_number(label: str) -> bool:
    try:
        return bool(np.isfinite(float(label)))
    except ValueError:
        return False


def check_for_cluster(plan: Plan, data: object) -> None:
    """Refuse what needs rows from different shards in one place."""
    options = plan.options
    tasks = REGRESSION if options.command == "regress" else CLASSIFICATION
    possible = (task for task in tasks if options.task in (None, task) and not plan.named)
    metrics = [*plan.mentioned, *(m for task in possible for m in defaults(task, plan.settings))]
    obstacles = {
        "--truth-file, which pairs two files": options.truth_file is not None,
        "--vs": options.vs,
        "--group": options.group,
        **{f"{m.name}, a metric on whole arrays": isinstance(m, OfArrays) for m in metrics},
        "standard input or a data frame, since workers read files": any(
            given is not None and (not isinstance(given, str | PathLike) or given == "-")
            for given in (data, options.train, options.tune_on)
        ),
    }
    for what, present in obstacles.items():
        if present:
            raise InputError(f"--cluster cannot run {what}. Leave out one or the other.")
