"""The ranking of several models, each slice's leader, and figures over folds."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from evalcli.render.blocks import Block, Cell, Column, Paragraph, Section, grid, omitted
from evalcli.render.sections.common import (
    figure,
    interval,
    interval_column,
    lead_first,
    meanings,
    metric_cell,
    metric_column,
)
from evalcli.render.sections.slices import worth_showing
from evalcli.results import Results, Slice, Threshold, slice_name
from evalcli.results.leaderboard import FoldFigure, Standing, best_dummy, contenders
from evalcli.results.numbers import Scale, count, exact
from evalcli.results.shown import cross_validated, named_in_rules, shown_metrics

_MODELS_SHOWN, _OTHER_METRICS = 30, 3
_BEST = "A model is out if another beats it beyond chance, allowing for all the pairs."


def sections(report: Results, everything: bool) -> Iterator[Section]:
    if report.folds:
        yield _folds(report, everything)
    if report.leaderboard:
        yield _ranking(report, report.leaderboard, everything)
        for _, slices in groupby(report.slices or (), lambda each: each.timeline):
            yield _leaders(report, list(slices), report.leaderboard[0].name, everything)


def _ranking(report: Results, standings: Sequence[Standing], everything: bool) -> Section:
    leader = standings[0]
    named = named_in_rules(report)
    wanted = [
        name
        for name in leader.metrics
        if everything or name in (report.lead_metric, *named) or report.traits[name].headline
    ]
    lead, *others = lead_first(report, wanted)
    others.sort(key=lambda name: name not in named)
    others = others if everything else others[:_OTHER_METRICS]
    scales = {name: Scale(leader.metrics[name]) for name in (lead, *others)}
    shown = standings if everything else standings[:_MODELS_SHOWN]
    tuned = next((each.threshold for each in standings if _is_tuned(each.threshold)), None)
    columns = [
        Column("Model", "text", terse=True),
        metric_column(report, lead),
        interval_column(report),
        Column("To leader", hint=f"This model's {lead} minus the leader's."),
        Column("Its interval"),
        Column("Best?", "word", hint=_BEST),
        Column(f"{leader.folds.count:,} folds" if leader.folds else "", hint="Mean ± sd."),
        Column("Threshold"),
        *(metric_column(report, name, spare=not (everything or name in named)) for name in others),
    ]
    close = [each.name for each in contenders(report)]
    best = dict.fromkeys(close, Cell("maybe" if close[1:] else "yes", "good"))
    rows: list[list[Cell | str]] = []
    for each in shown:
        gap, scale = each.difference, scales[lead]
        threshold = each.threshold.value if tuned and each.threshold else None
        rows.append(
            [
                each.name,
                Cell(scale(each.metrics[lead].value), "strong"),
                Cell(scale.interval(each.metrics[lead]), "muted"),
                scale(gap.value, "+") if gap else "",
                Cell(scale.interval(gap, "+") if gap and everything else "", "muted"),
                best.get(each.name, "") if each.could_be_best else "no",
                _spread(each.folds.metrics[lead], scale) if each.folds else "",
                "" if threshold is None else exact(threshold),
                *(scales[name](each.metrics[name].value) for name in others),
            ]
        )
    if dummy := best_dummy(report, lead):
        rows.append(_dummy_row(dummy, report.baselines[dummy], leader, scales))
    blocks: list[Block] = [grid(columns, rows), *omitted(shown, len(standings), "models")]
    blocks.append(Paragraph(_BEST, "muted"))
    blocks += [Paragraph(_how_tuned(tuned), "muted")] if tuned else []
    way = {"lower": ", lowest first"} | {at: f", nearest to {at} first" for at in ("zero", "one")}
    title = f"{len(standings):,} models by {lead}{way.get(report.traits[lead].better or '', '')}"
    terms = meanings(report, [lead, *others[:_OTHER_METRICS]])
    terms |= {dummy: report.dummies.get(dummy, "")} if dummy else {}
    return Section("leaderboard", title, blocks, "Comparison", terms)


def _dummy_row(
    name: str, values: Mapping[str, float | None], leader: Standing, scales: Mapping[str, Scale]
) -> list[Cell | str]:
    lead, *others = scales
    own, top = values[lead], leader.metrics[lead].value
    behind = None if own is None or top is None else own - top
    texts = [f"dummy ({name})", scales[lead](own), "", scales[lead](behind, "+"), "", "", "", ""]
    texts += (scales[other](values[other]) if other in values else "" for other in others)
    return [Cell(text, "muted") for text in texts]


def _is_tuned(threshold: Threshold | None) -> bool:
    return threshold is not None and threshold.rule not in ("default", "given")


def _how_tuned(threshold: Threshold) -> str:
    how = " with ".join([threshold.rule, *(threshold.subject_to or ())])
    if threshold.tuned_on:
        return f"Each model's threshold was tuned on {threshold.tuned_on} ({how})."
    return f"Each model's threshold was tuned here ({how}), so its figures are cross-validated."


def _leaders(report: Results, slices: Sequence[Slice], overall: str, everything: bool) -> Section:
    lead, shown = report.lead_metric or "", slices if everything else worth_showing(slices)
    rows: list[list[Cell | str]] = []
    for each in shown:
        own = each.metrics[lead]
        gap = next((versus[lead].difference for versus in (each.versus or {}).values()), None)
        rows.append(
            [
                slice_name(each.by),
                count(each.rows),
                Cell(each.leader or "", "strong"),
                figure(own),
                interval(own),
                Scale(own)(gap.value, "+") if gap else "",
            ]
        )
    columns = [
        Column("Slice", "text"),
        Column("Rows"),
        Column("Leader", "text", terse=True),
        metric_column(report, lead),
        interval_column(report, spare=True),
        Column(f"Minus {overall}", terse=True, hint="The overall leader, on the same slice."),
    ]
    blocks: list[Block] = [grid(columns, rows), *omitted(shown, len(slices), "slices")]
    if any(each.versus for each in shown):
        caution = "A slice's leader may be ahead by chance, unless the conclusion names it."
        blocks.append(Paragraph(caution, "muted"))
    if timeline := slices[0].timeline:
        title = f"The leader by {timeline}, in time order"
        return Section(f"leaders {timeline}", title, blocks, "Over time")
    return Section("leaders", "The leader of each slice, worst slice first", blocks, "Weak spots")


def _folds(report: Results, everything: bool) -> Section:
    assert report.folds
    figures = report.folds.metrics
    rows: list[list[Cell | str]] = [
        [metric_cell(report, name), _spread(figures[name], Scale(report.quoted[name]))]
        for name in shown_metrics(report, everything)
        if name in figures
    ]
    table = grid([Column("Metric", "text"), Column("Mean ± sd")], rows)
    basis = ", cross-validated threshold" if cross_validated(report) else ""
    return Section("folds", f"Over {report.folds.count:,} folds{basis}", [table], "Metrics")


def _spread(folds: FoldFigure, scale: Scale) -> str:
    return scale(folds.mean) + ("" if folds.sd is None else f" ± {scale(folds.sd)}")
