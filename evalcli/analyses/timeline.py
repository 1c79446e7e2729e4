"""The rows of one series, thinned to be drawn over time. Means would make its band look safer."""

from functools import partial

import numpy as np

from evalcli.data.dataset import Dataset
from evalcli.data.rows import Array, Rows, concatenate, id_text, take
from evalcli.inference.past import series_of
from evalcli.results import Table
from evalcli.results.forecasts import Timeline

MOST_POINTS, LATEST_POINTS = 400, 30


def timeline(data: Dataset) -> Timeline:
    """Of the longest series, and of equally long ones that with the largest values."""
    assert data.times
    codes, lengths, sizes = np.hstack(list(data.parts.gather(_sizes)))
    known, at = np.unique(codes, return_inverse=True)
    lengths, sizes = np.bincount(at, lengths), np.bincount(at, sizes)
    chosen = np.lexsort((sizes, lengths))[-1]
    stride = -(-int(lengths[chosen]) // MOST_POINTS)
    pieces = data.parts.gather(partial(_thinned_and_latest, known[chosen], stride))
    thinned, latest = map(concatenate, zip(*pieces, strict=True))
    assert latest.time is not None
    return Timeline(
        _points(thinned),
        {name: values[-LATEST_POINTS:] for name, values in _points(latest).items()},
        int(lengths[chosen]),
        len(known) > 1,
        data.times.is_date,
        None if latest.number is None else int(latest.number[latest.time.argmax()]),
        None if latest.series_name is None else id_text(latest.series_name[0]),
    )


def _points(rows: Rows) -> Table:
    assert rows.time is not None
    order, said = rows.time.argsort(), rows.models[0]
    points = {"time": rows.time, "truth": rows.truth}
    if said.pred is not None:
        points["pred"] = said.pred
    if said.quantiles is not None and len(said.quantiles) > 1:
        points |= {"low": said.quantiles[0], "high": said.quantiles[-1]}
    return {name: values[order] for name, values in points.items()}


def _sizes(rows: Rows) -> Array:
    """(3, series): each one's code, its rows, and the sum of its true values' sizes."""
    series = series_of(rows)
    codes, at = np.unique(series[series >= 0], return_inverse=True)
    return np.array([codes, np.bincount(at), np.bincount(at, np.abs(rows.truth[series >= 0]))])


def _thinned_and_latest(series: float, stride: int, rows: Rows) -> tuple[Rows, Rows]:
    assert rows.time is not None
    bare = Rows(
        rows.truth,
        rows.models[:1],
        time=rows.time,
        number=rows.number,
        series_name=rows.series_name,
    )
    at = np.flatnonzero(series_of(rows) == series)
    at = at[rows.time[at].argsort()]
    return take(bare, at[::stride]), take(bare, at[-LATEST_POINTS:])
