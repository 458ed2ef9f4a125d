"""A study's submission to a simulated Slurm, which limits the submitted jobs as a QOS does."""

from types import SimpleNamespace

import pytest
from submitit.core.utils import FailedJobError

import radpair
from radpair import RadpairError
from radpair.runs.slurm.queue import Submission

REJECTION = "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed"
PAPER_SCENARIOS = ["mlm", "mfr", "itm", "mlm+mfr", "mlm+itm", "mfr+itm", "mlm+mfr+itm", "mlm-text"]


@pytest.fixture
def submit(chests, tiny, tmp_path, monkeypatch, empty_cache):
    """Return a function that submits a study and returns its queued jobs."""
    queue = []

    def interrupt(*_):
        raise KeyboardInterrupt

    def submit_study(limit, settings, gres="(null)"):
        def submit_array(_, jobs):
            if len(queue) + len(jobs) > limit:
                raise FailedJobError(REJECTION)
            queue.extend(jobs)
            return [SimpleNamespace(job_id=f"{len(queue)}_{index}") for index in range(len(jobs))]

        monkeypatch.setattr("radpair.runs.slurm.cluster.ask", lambda *_: [f"main*|2:00:00|4|7900|{gres}"])
        monkeypatch.setattr("submitit.SlurmExecutor.affinity", lambda *_: 2)
        monkeypatch.setattr("submitit.SlurmExecutor.submit_array", submit_array)
        monkeypatch.setattr(Submission, "cancel", lambda _: queue.clear())
        monkeypatch.setattr("radpair.studies.pretext.on_slurm.wait_for", interrupt)
        monkeypatch.setattr("radpair.studies.pretext.on_slurm.count_shares", lambda _: 63)  # as MIMIC-CXR
        with pytest.raises(KeyboardInterrupt):
            radpair.study(chests, tmp_path / "out", settings=tiny | settings, executor="slurm")
        return queue

    return submit_study


def get_run_names(jobs, stage):
    return [job.argument for job in jobs if job.parcel.stem == stage]


@pytest.mark.parametrize(("limit", "is_retried"), [(20, False), (9, True)])
def test_paper_grid_fits_the_limit_with_each_run_once(submit, capsys, limit, is_retried):
    jobs = submit(limit, {"scenarios": PAPER_SCENARIOS, "seeds": 32, "pretrain.seeds": 1})
    assert ("Retrying" in capsys.readouterr().err) == is_retried
    for stage, run_count in {"pretrain": 8, "finetune": 256}.items():
        names = [name for partition in get_run_names(jobs, stage) for name in partition]
        assert len(names) == len(set(names)) == run_count
    assert is_retried or len(get_run_names(jobs, "pretrain")) == 8


def test_max_jobs_allows_a_job_per_run(submit):
    jobs = submit(100, {"scenarios": ["general"], "seeds": 40, "slurm.max_jobs": 100})
    assert list(map(len, get_run_names(jobs, "finetune"))) == [1] * 40


def test_limit_below_the_stage_count_is_an_error(submit):
    with pytest.raises(RadpairError, match="exceed your limit of submitted jobs"):
        submit(3, {})


def test_job_checks_the_gpu_of_its_node(submit, monkeypatch):
    jobs = submit(20, {}, gres="gpu:v100:4")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr("torch.version.cuda", "13.2")
    monkeypatch.setattr("torch.cuda.init", lambda: None)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_80"])
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr("torch.cuda.get_device_name", lambda _: "Tesla V100")
    with pytest.raises(RadpairError, match=r"(?s)V100.*cu126.*slurm\.gpu_type"):
        jobs[0]._work()
    assert "cu126" in (jobs[0].logs / "7_error.txt").read_text()
