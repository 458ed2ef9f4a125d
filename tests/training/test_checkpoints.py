import os
import signal

import pytest
from small_training import RandomPairs, trainer

from radpair.core.stopping import Stopped
from radpair.training.checkpoints import Checkpoints

ALWAYS, NEVER = 1e-9, 60


def fit(folder, minutes, calls=None, identity="a", ending=Stopped(signal.SIGTERM)):  # noqa: B008
    """Ends early after so many reports of progress. A validation reports too."""
    one, steps = trainer("mlm+mfr+itm", dropout=0.2), []

    def advance(count):
        steps.append(count)
        if len(steps) == calls:
            raise ending

    one.resume(Checkpoints(folder, identity, minutes))
    with one.compute.fixed_threads():
        log = one.fit(RandomPairs(), validations=2, advance=advance)
    return [log, [weight.tolist() for weight in one.everything.state_dict().values()]], sum(steps)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("none"), NEVER)[0]


@pytest.mark.parametrize(("calls", "left"), [(1, 20), (2, 19), (8, 13), (11, 10), (12, 10), (23, 0)])
def test_a_stop_loses_no_step_and_changes_no_weight_or_loss(tmp_path, undisturbed, calls, left):
    with pytest.raises(Stopped):
        fit(tmp_path, NEVER, calls)
    assert fit(tmp_path, NEVER) == (undisturbed, left)


def crash(folder):
    with pytest.raises(SystemError):
        fit(folder, ALWAYS, calls=8, ending=SystemError())


def test_checkpoints_come_by_time_and_old_ones_are_pruned(tmp_path, undisturbed):
    crash(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["a-6.safetensors", "a-7.safetensors"]  # noqa: PTH208
    assert fit(tmp_path, NEVER) == (undisturbed, 13)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-999] + bytes([data[-999] ^ 1]) + data[-998:],
        lambda data: data.replace(b'\\"step\\": 7', b'\\"step\\": 8'),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, undisturbed, capsys, damage):
    crash(tmp_path)
    newest = tmp_path / "a-7.safetensors"
    newest.write_bytes(damage(newest.read_bytes()))
    assert fit(tmp_path, NEVER) == (undisturbed, 14)
    assert "a-7.safetensors is damaged" in capsys.readouterr().err


def test_another_runs_checkpoints_are_neither_used_nor_pruned(tmp_path):
    crash(tmp_path)
    (tmp_path / "b-7.safetensors").write_bytes((tmp_path / "a-7.safetensors").read_bytes())
    assert fit(tmp_path, ALWAYS, identity="b")[1] == 20
    assert len(list(tmp_path.glob("a-*"))) == 2
