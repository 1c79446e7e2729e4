"""The sorts agree with NumPy's, whichever way this processor takes."""

import numpy as np
import pytest

from evalcli.summaries import sorting

ROWS = 20_011
SHAPES = {
    "even": lambda noise: noise,
    "crowded at both ends": lambda noise: 1 / (1 + np.exp(-30 * noise)),
    "one outlier": lambda noise: np.append(noise, 1e12),
    "few values": lambda noise: noise.round(),
    "constant": lambda noise: noise * 0,
    "apart in the last bits": lambda noise: np.sign(noise) + noise * 1e-13,
    "huge": lambda noise: noise * 1e307,
    "subnormal": lambda noise: noise * 1e-320,
    "descending": lambda noise: -np.sort(noise),
}


@pytest.mark.parametrize("by_buckets", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_sorts_agree_with_numpy(monkeypatch, shape, by_buckets):
    monkeypatch.setattr(sorting, "_partitions_slowly", lambda: by_buckets)
    values = SHAPES[shape](np.random.default_rng(0).standard_normal(ROWS))
    expected = np.sort(values)
    with np.errstate(all="ignore"):
        ordered, order = sorting.ascending(values)
        assert np.array_equal(np.sort(order), np.arange(len(values)))
        assert np.array_equal(values[order], expected)
        sorting.sort(values)
    assert np.array_equal(ordered, expected)
    assert np.array_equal(values, expected)
