"""What the figures mean, in a few plain sentences."""

from collections.abc import Iterator, Mapping

from evalcli.analysis.evaluation import BASELINE
from evalcli.errors import listing
from evalcli.report import Comparison, Estimate, Peak, Report

GOOD_RANKING = 0.75  # ROC AUC
WORTH_TUNING = 0.15  # what a better threshold would add to F1
CLEARLY_MISCALIBRATED = 0.05  # the mean gap that lies outside the bins' intervals


def conclude(report: Report, best_f1: Peak | None, dummy_says: str | None) -> list[str]:
    """`dummy_says` is the label that the most frequent dummy always gives."""
    validated = report.threshold and report.threshold.cross_validated
    judged = {**report.metrics, **(validated or {})}
    main = (
        _regression(report)
        if report.task == "regression"
        else _classifier(report, judged, best_f1, dummy_says)
    )
    return [*main, *_tuning(report), *_calibration(report), *_rivals(report), *_slices(report)]


def _verdicts(report: Report, rival: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {"better": [], "worse": [], "unclear": []}
    for name, comparison in report.versus.get(rival, {}).items():
        if comparison.verdict and report.traits[name].headline:
            found[comparison.verdict].append(name)
    return found


def _against_dummies(report: Report) -> Iterator[str]:
    better, worse, unclear = _verdicts(report, BASELINE).values()
    if better and not (worse or unclear):
        yield f"Better than the best dummy on {better[0] if len(better) == 1 else 'every metric judged'}."
    elif better:
        yield f"Better than the best dummy on {listing(better, 4)}, but not on {listing(worse + unclear, 4)}."
    elif worse:
        yield f"No better than a dummy that ignores the data, and worse on {listing(worse, 4)}."
    elif unclear:
        yield "Not shown to be better than a dummy that ignores the data: chance could explain the gap."


def _regression(report: Report) -> Iterator[str]:
    versus = report.versus[BASELINE]
    squared = versus.get("rmse") or versus.get("mse") or versus.get("r2")
    if (
        squared
        and squared.verdict in ("worse", "unclear")
        and not _verdicts(report, BASELINE)["better"]
    ):
        how = "Worse" if squared.verdict == "worse" else "No better"
        yield f"{how} than always predicting the {squared.name}."
    else:
        yield from _against_dummies(report)
    mae, bias = (report.metrics.get(name) for name in ("mae", "bias"))
    if mae and mae.value is not None and "mae" in versus and versus["mae"].value is not None:
        dummy = versus["mae"]
        yield f"It is off by {_figure(mae.value)} on average; the {dummy.name} is off by {_figure(dummy.value)}."
    if mae and mae.value and bias and bias.value and "pinball" not in report.metrics:
        surely = max(bias.low or 0, -(bias.high or 0))
        if surely > mae.value / 4:
            way = "high" if bias.value > 0 else "low"
            yield f"It predicts too {way}, by {_figure(abs(bias.value))} on average."


def _figure(value: float | None) -> str:
    return f"{value:,.0f}" if value and 1e3 <= abs(value) < 1e12 else f"{value:.3g}"


def _classifier(
    report: Report, judged: Mapping[str, Estimate], best_f1: Peak | None, dummy_says: str | None
) -> Iterator[str]:
    versus = report.versus[BASELINE]
    name = "roc_auc" if report.task == "binary" else "roc_auc_macro"
    auc, ranking = judged.get(name), versus.get(name, Comparison(None)).verdict
    accuracy, by_accuracy = judged.get("accuracy"), versus.get("accuracy", Comparison(None))
    like_a_dummy = by_accuracy.verdict in ("worse", "unclear")
    f1 = judged["f1"].value if "f1" in judged else None
    tuned = report.threshold is not None and ":" in report.threshold.rule
    if (
        auc
        and auc.value is not None
        and auc.value < 0.5
        and (ranking == "worse" or auc.value < 0.3)
    ):
        sure = "" if ranking == "worse" else ", though on few rows"
        yield (
            f"It ranks below chance (ROC AUC {auc.value:.2f}{sure}), so its scores may be reversed. "
            "Check which class they belong to (--positive, --classes)."
        )
    elif (
        auc
        and (auc.value or 0) >= GOOD_RANKING
        and ranking == "better"
        and best_f1
        and f1 is not None
        and not tuned
        and best_f1.value - f1 > WORTH_TUNING / (2 if like_a_dummy else 1)
    ):
        yield (
            f"It ranks well (ROC AUC {auc.value:.2f}) but sits at a poor threshold: F1 is {f1:.2f} "
            f"here and {best_f1.value:.2f} near {best_f1.threshold:.3g}. Try --threshold max:f1."
        )
    elif like_a_dummy and accuracy and accuracy.value is not None:
        yield _like_a_dummy(report, accuracy.value, by_accuracy, dummy_says)
        if better := _verdicts(report, BASELINE)["better"]:
            yield f"It does beat the dummies on {listing(better, 4)}."
    else:
        yield from _against_dummies(report)
    if report.task != "multiclass" and "score" in report.input:
        if report.threshold is None and "pred" not in report.input:
            yield (
                "The scores are not probabilities, so a confusion matrix needs a --threshold: "
                "0 for a decision function, or max:f1."
            )
    if report.task == "binary" and report.confusion and not all(map(any, report.confusion)):
        yield "The truth holds only one class, so these rows cannot show that it tells two apart."


def _like_a_dummy(report: Report, accuracy: float, dummy: Comparison, says: str | None) -> str:
    doing = (
        f"always saying '{says}'" if dummy.name == "most_frequent" else f"the {dummy.name} dummy"
    )
    assert dummy.value is not None
    if dummy.verdict == "worse":
        return f"At {accuracy:.1%} accuracy it is worse than {doing} ({dummy.value:.1%})."
    told = f"At {accuracy:.1%} accuracy it is no better than {doing} ({dummy.value:.1%})"
    return told + (", as far as these rows can show." if accuracy > dummy.value else ".")


def _tuning(report: Report) -> Iterator[str]:
    if not (report.threshold and (validated := report.threshold.cross_validated)):
        return
    goal = report.threshold.rule.partition(":")[2]
    name = next((n for n in (goal, f"{goal}_macro") if n in validated), next(iter(validated)))
    honest, flattering = validated[name], report[name]
    if honest.value is None or flattering.value is None:
        yield f"The threshold was tuned on these rows, which flatters it, and {honest.reason}."
    else:
        yield (
            f"The threshold was tuned on these rows, so quote the cross-validated {name} of "
            f"{honest.value:.3g}, not {flattering.value:.3g}."
        )
    risky = [
        rule for rule in report.threshold.subject_to or () if ".low" not in rule and ">" in rule
    ]
    if risky:
        safe = risky[0].replace(" ", "").replace(">", ".low>", 1)
        yield f"On new data '{risky[0]}' may fail about half the time; '{safe}' is the safe form."


def _calibration(report: Report) -> Iterator[str]:
    bins = report.calibration or ()
    beyond = [
        max(b.mean_score - (b.observed.high or 1), (b.observed.low or 0) - b.mean_score, 0) * b.rows
        for b in bins
    ]
    if sum(beyond) > CLEARLY_MISCALIBRATED * report.rows:
        worst = bins[beyond.index(max(beyond))]
        outcome = "it happens" if report.task == "binary" else "it is right"
        yield (
            f"Its probabilities are off: where it says {worst.mean_score:.0%}, {outcome} "
            f"{worst.observed.value:.0%} of the time."
        )


def _rivals(report: Report) -> Iterator[str]:
    for rival in [name for name in report.versus if name != BASELINE]:
        better, worse, _ = _verdicts(report, rival).values()
        found = [
            f"{how} on {listing(names, 4)}"
            for how, names in (("better", better), ("worse", worse))
            if names
        ]
        yield f"Against {rival}: {'; '.join(found) or 'no difference beyond chance'}."


def _slices(report: Report) -> Iterator[str]:
    if report.slices is None:
        return
    flagged = [" & ".join(f"{k}={v}" for k, v in s.by.items()) for s in report.slices if s.flagged]
    if flagged:
        yield f"It does worse than on the other rows for {listing(flagged, 3)}."
    else:
        yield "No slice does worse than the other rows beyond chance."
