from functools import cache

import pytest
from children import ended, start_team
from safetensors.torch import load_file
from small_training import CASES, train_together, trained, trainer

alone = cache(trained)


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    folder = tmp_path_factory.mktemp("together")
    assert list(map(ended, start_team(train_together, folder))) == [0, 0]
    return folder


def gap(one, other):
    return max(float((one[name] - other[name]).abs().max()) for name in one)


@pytest.mark.parametrize("case", CASES)
def test_two_processes_and_accumulation_give_the_weights_of_one_process(together, case):
    assert gap(alone(case), trainer(case).everything.state_dict()) > 1e-3
    assert gap(alone(case), load_file(together / f"{case} 0")) < 1e-5
    assert gap(alone(case), trained(case, parts=2)) < 1e-5


def test_processes_can_accumulate_too(together):
    assert gap(alone("mlm"), load_file(together / "parts 0")) < 1e-5


@pytest.mark.parametrize("case", [*CASES, "dropout"])
def test_the_processes_stay_equal(together, case):
    assert gap(load_file(together / f"{case} 0"), load_file(together / f"{case} 1")) == 0


def test_each_process_encodes_only_its_share_of_the_batch(together):
    assert [(together / f"samples {rank}").read_text() for rank in "01"] == ["4", "3"]


def test_each_process_has_dropout_of_its_own(together):
    first, second = load_file(together / "twins 0")["outputs"]
    assert (first - second).abs().max() > 1e-3
