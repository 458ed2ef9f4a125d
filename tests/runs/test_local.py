import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock
from toy_runs import Toy, execute, wait_for

from radpair import RadpairError
from radpair.core.device import Compute, ComputeSettings
from radpair.runs.folder import OutputFolder
from radpair.runs.workplace import Workplace


def finished(folder):
    return {path.parent.name for path in folder.glob("runs/toy/*/run.json")}


def test_runs_overlap_but_wait_for_what_they_need(tmp_path):
    runs = [
        Toy("first", tmp_path, meets="second"),
        Toy("child", tmp_path, needs=("toy/first",)),
        Toy("second", tmp_path, meets="first"),
    ]
    execute(runs, tmp_path / "out")
    seen = (tmp_path / "out/runs/toy/child/seen").read_text().split()
    assert "first" in seen
    assert finished(tmp_path / "out") == {"first", "child", "second"}


def test_failures_stop_no_other_run_and_each_is_explained(tmp_path):
    runs = [
        *(Toy(fate, tmp_path, fate=fate) for fate in ("error", "bug", "killed")),
        Toy("child", tmp_path, needs=("toy/killed",)),
        *(Toy(name, tmp_path, meets=other) for name, other in ("ab", "ba")),  # so the killed worker is back
    ]
    with pytest.raises(RadpairError) as failure:
        execute(runs, tmp_path / "out")
    heading, error, bug, killed, _ = str(failure.value).split("\n\n")
    assert heading == "3 runs failed, which kept 1 more run from starting."
    assert error == "toy/error:\nIt went wrong"
    assert bug.startswith("toy/bug:\nKeyError: 'a bug'")
    assert "Traceback" in (tmp_path / "out/logs/toy/bug.log").read_text()
    assert "status -9, as it does when the system runs out of memory" in killed
    assert finished(tmp_path / "out") == {"a", "b"}


def test_a_run_that_two_processes_are_given_is_done_once(tmp_path):
    done = []

    class Counted(Toy):
        def execute(self, attempt):
            done.append(time.sleep(0.3))

    (tmp_path / "out").mkdir()
    with ThreadPoolExecutor() as pool:
        folders = [OutputFolder(tmp_path / "out", "toy") for _ in range(2)]
        compute = Compute.choose(ComputeSettings())
        list(
            pool.map(
                lambda f: Workplace(f, compute, 10).perform(Counted("a", tmp_path), lambda _: None), folders
            )
        )
    assert len(done) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent_and_may_first_write_a_checkpoint(tmp_path, ending):
    script = (
        "import pathlib, signal, sys; from toy_runs import Toy, execute; folder = pathlib.Path(sys.argv[1]);"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "execute([Toy(name, folder, fate='endless') for name in 'ab'], folder / 'out')"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], env=environment) as parent:
        wait_for(tmp_path / "a")
        wait_for(tmp_path / "b")
        parent.send_signal(ending)
    for name in "ab":
        with FileLock(tmp_path / f"{name}.lock", timeout=60):
            assert not finished(tmp_path / "out")
            assert (tmp_path / f"{name} stopped").exists()
