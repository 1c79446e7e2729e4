"""Evaluating metrics: a file for each shape of formula.

Every fit says how far each row pulls its value (the influence function). Intervals, paired
differences and grouped rows all follow from that, the same way for every metric.
"""

from collections.abc import Callable, Sequence
from typing import Any

from evalcli.analysis.fits import arrays, bins, counts, means, order, ranks
from evalcli.analysis.fits.fit import Fit, Request
from evalcli.analysis.sample import Sample
from evalcli.metrics.kinds import OfArrays, OfBins, OfCounts, OfMeans, OfOrder, OfPeak, OfSteps

_FITTERS: dict[Any, Callable[[Sample, Any], list[Fit]]] = {
    OfCounts: counts.fit,
    OfSteps | OfPeak: ranks.fit,
    OfMeans: means.fit,
    OfOrder: order.fit,
    OfBins: bins.fit,
    OfArrays: arrays.fit,
}


def fit(sample: Sample, requests: Sequence[Request]) -> dict[Request, Fit]:
    """Fit them all together, so that they share passes over the rows."""
    found: dict[Request, Fit] = {}
    for kind, fitter in _FITTERS.items():
        if own := [request for request in requests if isinstance(request[0], kind)]:
            found.update(zip(own, fitter(sample, own), strict=True))
    return found
