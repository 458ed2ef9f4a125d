"""Kills, signals, full disks, damage and rivals: each ends in the predictions of an undisturbed study."""

import json
import os
import random
import shutil
import signal
import subprocess
import time

import children
import pandas as pd
import pytest
import torch
from children import ended
from safetensors.torch import load_file
from support import edited_copy, signal_at_step, stamps

import radpair
from radpair import RadpairError
from radpair.models.encoder import JointEncoder
from radpair.training.loop import Trainer

pytestmark = pytest.mark.usefixtures("no_figures")

PRETRAINING = "pretrain/mlm+mfr+itm_p0"


@pytest.fixture(scope="module")
def settings(tiny):
    return tiny | {
        "pretrain.steps": 36,
        "pretrain.batch": 4,
        "scenarios": ["mlm+mfr+itm"],
        "finetune.batch": 4,
    }


@pytest.fixture(scope="module")
def undisturbed(chests, settings, tmp_path_factory, no_figures):
    return outcome(radpair.study(chests, tmp_path_factory.mktemp("calm"), settings=settings).folder)


def outcome(folder):
    tables = [(folder / name).read_text() for name in ("results.csv", "losses.csv")]
    return pd.read_parquet(folder / "predictions")["score"].tolist(), *tables


def test_twenty_kills_change_nothing(chests, settings, undisturbed, tmp_path, empty_cache):
    rng, out = random.Random(0), tmp_path / "out"
    deaths = [
        *[(r"unfinished/.*partial", 1, rng.uniform(0, 0.01)) for _ in range(3)],  # as features are written
        *[(r"checkpoints/pretrain", rng.randint(2, 8), rng.uniform(0, 0.02)) for _ in range(5)],
        *[(r"checkpoints/pretrain", rng.randint(2, 8), 0) for _ in range(4)],  # as one is renamed or pruned
        (r"checkpoints/pretrain/.*run.json", 1, 0),
        *[(r"checkpoints/finetune", rng.randint(2, 8), rng.uniform(0, 0.01)) for _ in range(3)],
        (r"out/predictions/", 2, 0),
        *[(r"out/tables/", rng.randint(1, 30), 0) for _ in range(3)],
    ]
    often = settings | {"checkpoint_minutes": 1e-9}
    endings = [ended(children.start(children.study, chests, out, often, death)) for death in deaths]
    assert endings == [-signal.SIGKILL] * 20
    radpair.study(chests, out, settings=often)
    assert outcome(out) == undisturbed
    assert not [*tmp_path.rglob(".partial-*"), *out.glob("checkpoints/*/*")]


@pytest.mark.parametrize(
    ("number", "ending"),
    [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit), (signal.SIGUSR2, SystemExit)],
)
def test_a_signal_leaves_a_checkpoint_of_that_step(
    chests, settings, undisturbed, tmp_path, capsys, number, ending
):
    with signal_at_step(17, number), pytest.raises(ending):
        radpair.study(chests, tmp_path, settings=settings)
    assert radpair.status(tmp_path).runs.iloc[0][["state", "checkpoint"]].tolist() == ["left", 17]
    radpair.study(chests, tmp_path, settings=settings)
    assert "Resuming mlm+mfr+itm_p0 at step 17" in capsys.readouterr().err
    assert outcome(tmp_path) == undisturbed


@pytest.mark.parametrize("change", ["setting", "data"])
def test_a_checkpoint_of_other_data_or_settings_is_not_used(chests, settings, undisturbed, tmp_path, change):
    data, others = chests, settings | {"tasks.mlm.rate": 0.5}
    if change == "data":
        data, others = (
            edited_copy(chests, tmp_path / "data", lambda t: t.assign(text="the " + t["text"])),
            settings,
        )
    with signal_at_step(17), pytest.raises(SystemExit):
        radpair.study(data, tmp_path / "out", settings=others)
    radpair.study(chests, tmp_path / "out", settings=settings)
    assert outcome(tmp_path / "out") == undisturbed


@pytest.fixture
def small_disk(tmp_path):
    def resize(kilobytes, *how):
        options = ",".join([*how, f"size={kilobytes}k"])
        return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path], capture_output=True)

    if not shutil.which("mount") or resize(8).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield lambda kilobytes: resize(kilobytes, "remount").check_returncode()
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_named_and_loses_no_run(
    chests, settings, undisturbed, tmp_path, small_disk, empty_cache
):
    def fits(room, seeds):
        small_disk(shutil.disk_usage(tmp_path).used // 1024 + room)
        try:
            radpair.study(chests, out, settings=settings | {"seeds": seeds, "checkpoint_minutes": 0.002})
        except RadpairError as error:
            assert str(error).startswith("The disk is full")
            return False
        return True

    out, rooms = tmp_path / "out", [4**n for n in range(1, 9)]
    assert next(room for room in rooms if fits(room, seeds=1)) > 16
    finished = stamps(out)
    assert next(room for room in rooms if fits(room, seeds=2)) > 4
    assert finished.items() < stamps(out).items()
    assert outcome(out) == undisturbed


def flip_a_feature(cache):
    [shard] = cache.glob("features/*/*.safetensors")
    with shard.open("r+b") as file:
        file.seek(shard.stat().st_size // 2)
        file.write(b"\1" * 50_000)


def test_damaged_features_are_extracted_again(chests, settings, undisturbed, tmp_path, empty_cache, capsys):
    for _ in range(2):  # the second finds them whole
        radpair.features(chests, settings=settings)
    flip_a_feature(tmp_path / "cache")
    radpair.study(chests, tmp_path / "out", settings=settings)
    assert "is damaged. Its images will be extracted again" in capsys.readouterr().err
    assert outcome(tmp_path / "out") == undisturbed


def cut_short(cache):
    os.truncate(next(cache.glob("features/*/*.safetensors")), 1000)


@pytest.mark.parametrize("damage", [flip_a_feature, cut_short])
def test_damage_after_the_check_stops_the_study(
    damage, chests, settings, undisturbed, tmp_path, empty_cache, monkeypatch
):
    radpair.features(chests, settings=settings)
    with monkeypatch.context() as patch, pytest.raises(RadpairError, match="was damaged or removed"):
        patch.setattr("radpair.studies.pretext.study.write_cases", lambda *_: damage(tmp_path / "cache"))
        radpair.study(chests, tmp_path / "out", settings=settings)
    radpair.study(chests, tmp_path / "out", settings=settings)
    assert outcome(tmp_path / "out") == undisturbed


def test_running_out_of_memory_names_the_setting_that_cures_it(chests, settings, tmp_path, monkeypatch):
    encode = JointEncoder.encode

    def on_a_small_gpu(encoder, batch, keep):
        if encoder.training and batch.labels.numel() and len(batch) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return encode(encoder, batch, keep)

    monkeypatch.setattr(JointEncoder, "encode", on_a_small_gpu)
    with pytest.raises(
        RadpairError, match=r"(?s)2 runs failed.*Memory ran out.*--set finetune.batch_parts=2"
    ):
        radpair.study(chests, tmp_path, settings=settings)
    before = stamps(tmp_path)
    radpair.study(
        chests, tmp_path, settings=settings | {"finetune.batch_parts": 2, "pretrain.batch_parts": 2}
    )
    assert before.items() < stamps(tmp_path).items()


def test_rivals_on_one_cache_extract_once_and_on_one_folder_train_once(
    chests, settings, undisturbed, tmp_path, empty_cache, capfd
):
    rivals = [children.start(children.study, chests, tmp_path / name, settings) for name in "aab"]
    endings = list(map(ended, rivals))
    assert endings[2] == 0 and 0 in endings[:2]
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b") == undisturbed
    assert sum(len(load_file(shard)["digests"]) for shard in tmp_path.glob("cache/**/*.safetensors")) == 120


def test_a_command_that_wakes_after_a_takeover_changes_nothing(chests, settings, tmp_path, monkeypatch):
    update, rival = Trainer._update, settings | {"pretrain.steps": 5}

    def asleep(trainer, done, batch):
        if trainer.steps == settings["pretrain.steps"] and done == 3:
            shutil.rmtree(tmp_path / ".claims")  # as their expiry would
            radpair.study(chests, tmp_path, settings=rival)
        update(trainer, done, batch)

    monkeypatch.setattr("radpair.core.claims.LEASE_SECONDS", 3)
    monkeypatch.setattr(Trainer, "_update", asleep)
    with pytest.raises(RadpairError, match="took over"):
        radpair.study(chests, tmp_path, settings=settings)
    assert json.loads((tmp_path / "manifest.json").read_text())["settings"]["pretrain"]["steps"] == 5
    assert radpair.status(tmp_path).count("done") == 3


def test_the_process_that_fails_first_gives_the_cause(chests, settings, tmp_path):
    team = children.start_team(children.study_with_one_small_gpu, chests, tmp_path, settings)
    assert list(map(ended, team)) == [1, 1]
    assert "pretrain.batch_parts=2" in radpair.status(tmp_path).runs["message"][0]


def test_a_team_does_a_whole_study_and_stops_together(chests, settings, tmp_path):
    # The bilinear head standardizes over 4 samples, which amplifies rounding. test_parallel.py covers it.
    exact, out = settings | {"tasks.itm.head": "pooler", "precision": "fp32"}, tmp_path / "team"
    team = children.start_team(children.study, chests, out, exact | {"checkpoint_minutes": 1e-9})
    while not list(out.glob("checkpoints/pretrain/*/*.safetensors")):
        assert team[0].is_alive()
        time.sleep(0.005)
    team[1].terminate()
    assert list(map(ended, team)) == [143, 143]
    assert radpair.status(out).runs["checkpoint"][0] > 0
    assert list(map(ended, children.start_team(children.study, chests, out, exact))) == [0, 0]
    alone = radpair.study(chests, tmp_path / "alone", settings=exact)
    assert outcome(out)[0] == pytest.approx(outcome(alone.folder)[0], abs=1e-4)
    assert json.loads((out / "runs" / PRETRAINING / "run.json").read_text())["processes"] == 2
