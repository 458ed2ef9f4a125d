"""On a real Slurm. They submit to its default partition."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from support import edited_copy

import radpair
from radpair import RadpairError
from radpair.cli.status import show_status

IS_CONFIGURED = "SLURM_CONF" in os.environ or Path("/etc/slurm/slurm.conf").exists()

pytestmark = [
    pytest.mark.skipif(not (shutil.which("sbatch") and IS_CONFIGURED), reason="needs Slurm"),
    pytest.mark.usefixtures("no_figures"),
]


@pytest.fixture
def settings(tiny):
    return tiny | {"seeds": 1, "scenarios": ["mlm+mfr+itm"], "pretrain.combine": "draw", "precision": "fp32"}


def slurm(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def until(happened):
    deadline = time.monotonic() + 400
    while not (answer := happened()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return answer


def submit_and_leave(data, out, settings):
    def leave(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("radpair.studies.pretext.on_slurm.wait_for", leave)
        radpair.study(data, out, settings=settings, executor="slurm")


def test_a_study_outlives_its_command_and_a_warning(chests, settings, tmp_path, empty_cache, capsys):
    out, settings = tmp_path / "my study", settings | {"pretrain.steps": 150, "pretrain.batch": 4}
    # The bilinear head standardizes over 4 samples here, which amplifies rounding between processes.
    settings["tasks.itm.head"] = "pooler"
    asked = settings | {"slurm.processes": 2, "slurm.time": "0:30:00", "checkpoint_minutes": 0.002}
    words = [word for key, value in asked.items() for word in ("--set", f"{key}={json.dumps(value)}")]
    line = [sys.executable, "-m", "radpair", "study", chests, "--out", out, "--executor", "slurm", *words]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as command:
        assert any(said.startswith("Waiting.") for said in command.stderr)
        command.kill()
    jobs = radpair.status(out).jobs.set_index("stage")["job"]
    assert jobs.index.tolist() == ["features", "plan", "pretrain", "finetune", "report"]
    assert "TimeLimit=00:30:00" in slurm("scontrol", "show", "job", jobs["pretrain"])
    assert "--signal=USR2@120" in slurm("scontrol", "write", "batch_script", jobs["pretrain"], "-")

    until(lambda: list(out.glob("checkpoints/pretrain/*/*.safetensors")))
    slurm("scancel", "--signal=USR2", jobs["pretrain"])
    until(lambda: slurm("squeue", "-h", "-j", jobs["pretrain"], "-o", "%T").strip() == "PENDING")
    step = radpair.status(out).runs["checkpoint"][0]
    show_status(radpair.status(out))
    assert f"with a checkpoint of step {step}" in capsys.readouterr().out

    result = radpair.study(chests, out, settings=asked, executor="slurm")
    assert "Found 3 jobs in Slurm's queue" in capsys.readouterr().err
    logs = [log.read_text() for log in out.glob("slurm/*/*_0_log.out")]
    assert len(logs) == 5
    assert sum(f"Resuming mlm+mfr+itm_p0 at step {step}" in log for log in logs) == 1
    assert (out / "figures").is_dir()  # so the last job wrote the report
    assert "Slurm" not in result.manifest["hardware"]
    assert json.loads(next(out.glob("runs/pretrain/*/run.json")).read_text())["processes"] == 2

    local = radpair.study(chests, tmp_path / "local", settings=settings)
    theirs, ours = (pd.read_parquet(r.folder / "predictions")["score"].tolist() for r in (result, local))
    assert theirs == pytest.approx(ours, abs=1e-3)
    radpair.study(chests, out, settings=asked, executor="slurm")
    assert len(list(out.glob("slurm/*"))) == 1


def test_queued_jobs_keep_other_work_out_until_they_are_cancelled(chests, settings, tmp_path, monkeypatch):
    out, local = tmp_path / "out", settings | {"seeds": 3}
    held = local | {"slurm.options": "hold", "slurm.parallel": 2}
    radpair.features(chests, settings=settings)
    submit_and_leave(chests, out, held)
    monkeypatch.setenv("SQUEUE_STATES", "running")
    jobs = radpair.status(out).jobs
    assert jobs["stage"].tolist() == ["pretrain", *["finetune"] * 3, "report"]
    assert "ArrayTaskThrottle=2" in slurm("scontrol", "show", "job", jobs["job"][1].partition("_")[0])
    fewer = edited_copy(chests, tmp_path / "fewer", lambda table: table[1:])
    for data, requested, executor in [
        (chests, local, "local"),
        (chests, held | {"seeds": 4}, "slurm"),
        (fewer, held, "slurm"),
    ]:
        with pytest.raises(RadpairError, match="has 5 jobs in Slurm's queue"):
            radpair.study(data, out, settings=requested, executor=executor)
    assert radpair.cancel(shutil.copytree(out, tmp_path / "copy")) == 0
    assert radpair.cancel(out) == 5
    assert radpair.study(chests, out, settings=local).status.count("done") == 4


def test_a_failed_job_is_explained_and_the_rest_is_reported(chests, settings, tmp_path):
    radpair.features(chests, settings=settings)
    failing = settings | {"scenarios": ["mlm", "general"], "pretrain.learning_rate": 1e30}
    failing |= {"seeds": 4, "slurm.max_jobs": 5}  # eight fine-tunings in three jobs
    with pytest.raises(RadpairError, match=r"(?s)1 run failed, which kept 4 more.*pretrain/mlm_p0.*NaN"):
        radpair.study(chests, tmp_path, settings=failing, executor="slurm")
    assert set(pd.read_csv(tmp_path / "results.csv")["scenario"]) == {"general"}
    assert radpair.status(tmp_path).count("done") == 4
    assert len(list(tmp_path.glob("slurm/*/*_0_log.out"))) == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [({"slurm.partition": "no-such"}, 'no partition "no-such"'), ({"slurm.memory": "999T"}, "refused the")],
)
def test_a_request_that_cannot_be_met_leaves_no_job(chests, settings, tmp_path, change, message):
    before = slurm("squeue", "--noheader", "--me")
    with pytest.raises(RadpairError, match=message):
        radpair.study(chests, tmp_path, settings=settings | change, executor="slurm")
    assert slurm("squeue", "--noheader", "--me").count("radpair") <= before.count("radpair")
