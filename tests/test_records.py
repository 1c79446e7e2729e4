import pickle
from collections.abc import Callable
from dataclasses import FrozenInstanceError, asdict, field, replace

import pytest

from evalcli.options import Options
from evalcli.records import frozen, keyword_record, record


@frozen
class Bin:
    low: float
    high: float = 1.0
    notes: list = field(default_factory=list)
    rule: Callable = lambda value: value + 1


def test_fields_come_by_place_by_name_or_by_default():
    one, other = Bin(0, notes=["a"]), Bin(0, 0.5)
    assert (one.low, one.high, one.notes, one.rule(1)) == (0, 1.0, ["a"], 2)
    assert other.notes == [] and other.notes is not Bin(0).notes
    assert replace(other, high=1.0, notes=["a"]) == one != other
    assert list(asdict(one)) == ["low", "high", "notes", "rule"]
    assert pickle.loads(pickle.dumps(Bin(0, rule=abs))) == Bin(0, rule=abs)


@pytest.mark.parametrize(
    "in_order, by_name",
    [((), {}), ((0,), {"low": 1}), ((0,), {"width": 1}), ((0, 1, [], abs, 5), {})],
    ids=["missing", "twice", "unknown", "too many"],
)
def test_wrong_arguments_are_refused(in_order, by_name):
    with pytest.raises(TypeError, match="Bin takes"):
        Bin(*in_order, **by_name)


def test_a_frozen_record_cannot_be_changed():
    with pytest.raises(FrozenInstanceError):
        Bin(0).high = 2


def test_other_records_can_and_are_known_by_identity():
    @record
    class Plain:
        size: int

    @keyword_record
    class Named:
        size: int

    plain = Plain(1)
    plain.size += 1
    assert plain.size == Named(size=2).size and Plain(1) != Plain(1)
    with pytest.raises(TypeError):
        Named(2)


def test_options_do_not_show_a_urls_password():
    options = Options.of("classify", {"truth_file": "https://me:secret@example.org/truth.csv"})
    assert "secret" not in repr(options)
