"""An estimator for each shape of formula. A metric's `estimator` trait names its module.

Each gives the value and every row's influence on it (Hampel 1974). Intervals, paired differences
and dependent rows all follow from that, in the same way for every metric.
"""

from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module

from evalcli.inference.estimators.estimate import PointEstimate, Request
from evalcli.inference.estimators.outputs import of_each_output, over_outputs
from evalcli.inference.sample import Sample


def estimate(sample: Sample, requests: Iterable[Request]) -> dict[Request, PointEstimate]:
    """All together, so that they share passes over the rows."""
    parts = {request: of_each_output(sample, request) for request in requests}
    # One of a regression's outputs at a time, whose terms then stay in the processor's caches.
    passes: dict[tuple[str, int], list[Request]] = defaultdict(list)
    for request in dict.fromkeys(part for own in parts.values() for part in own):
        output = sample.output_of(request[0]) if sample.data.outputs else 0
        passes[request[0].estimator, output].append(request)
    found: dict[Request, PointEstimate] = {}
    for (name, output), own in passes.items():
        estimator = import_module(f"{__name__}.{name}")
        found.update(zip(own, estimator.estimate(sample, own), strict=True))
        for request in own:
            found[request].output = output
    return {
        request: over_outputs(sample, request[0], [found[part] for part in own])
        for request, own in parts.items()
    }
