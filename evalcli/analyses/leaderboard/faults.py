"""Models that are likely misread rather than poor, which makes their place on the board unfair."""

from collections.abc import Iterator, Sequence

from evalcli.analyses.conclusion import labels
from evalcli.analyses.conclusion.finding import Finding
from evalcli.analyses.conclusion.skill import LOOKS_REVERSED, below_chance
from evalcli.analyses.leaderboard.contest import contest_of, is_beyond_chance, merit
from evalcli.analyses.study import Study
from evalcli.errors import listing
from evalcli.inference.multiplicity import simultaneous
from evalcli.inference.table import Entry, Pairing, Questions
from evalcli.metrics.kinds import Metric
from evalcli.metrics.registry import averaged, built_in
from evalcli.results import Results
from evalcli.results.leaderboard import best_dummy

_CODES = ("shifted_labels", "stray_predictions", "reversed")


def findings(study: Study, results: Results) -> Iterator[Finding]:
    """One for each kind of fault, with the figures of the best model that has it."""
    if not study.names_classes:
        return
    found = [(m, each) for m in contest_of(study).order for each in labels.misread(study, m)]
    found += _reversed(study, results)
    for code in _CODES:
        if alike := [(study.data.models[m].name, each) for m, each in found if each.code == code]:
            (name, first), *others = alike
            more = f" Likewise {listing((name for name, _ in others), 4)}." if others else ""
            yield Finding(code, f"{listing([name])} may be misjudged. {first.sentence}{more}")


def _reversed(study: Study, results: Results) -> Iterator[tuple[int, Finding]]:
    ranking = built_in("roc_auc")
    ranking = ranking if study.task.has_positive_class else averaged(ranking, "macro")
    ranking = next((metric for metric in study.metrics if metric.name == ranking.name), ranking)
    confidence = simultaneous(study.sample.confidence, len(study.data.models))
    for model in _suspects(study, results, ranking):
        questions = Questions([Entry(ranking, model)], [Pairing(ranking, model, None)])
        table = study.tabulate(study.sample, questions, study.dummies).judged
        auc = table.measured[ranking.name, model].estimates()[0].value
        gap = table.differences.get((ranking.name, model, None))
        is_sure = gap is not None and is_beyond_chance(gap.comparison(), "worse", confidence)
        if auc is not None and auc < (0.5 if is_sure else LOOKS_REVERSED):
            yield model, below_chance(study, auc)


def _suspects(study: Study, results: Results, ranking: Metric) -> Sequence[int]:
    """Those that are no better than a dummy, since the test costs a sort of each one's scores."""
    metric = ranking if ranking in study.metrics else study.lead
    dummy = best_dummy(results, metric.name)
    bar = merit(metric, results.baselines[dummy][metric.name]) if dummy else float("inf")
    return [
        model
        for model, each in zip(contest_of(study).order, results.leaderboard or (), strict=True)
        if study.capabilities[model].scores
        and merit(metric, each.metrics[metric.name].value) <= bar
    ]
