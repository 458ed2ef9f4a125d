"""A command's output folder: its manifest and its finished runs."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from radpair.core.claims import Claim
from radpair.core.errors import Fatal, RadpairError, first_line
from radpair.core.files import (
    PARTIAL,
    atomic,
    explaining_full_disk,
    flush_to_disk,
    remove_partials,
    write_json,
)
from radpair.core.hashing import hash_value
from radpair.runs.changes import differences
from radpair.runs.run import Run

_FORMAT_VERSIONS = {"study": 3}  # by job; 1 for the others
_FIRST_RELEASED_VERSIONS = {"study": 2}

_MANIFEST = "manifest.json"
_RECORD = "run.json"
_CLAIMS = ".claims"
_SLURM = "slurm"


class OutputFolder:
    def __init__(self, path: Path, job: str) -> None:
        """Only looks. Refuses a folder that holds other work."""
        self.path, self.job = path, job
        self.claim = Claim(path / _CLAIMS / "command")
        self._read_manifest()

    def _read_manifest(self) -> None:
        path, job = self.path, self.job
        self.manifest: dict[str, Any] = read_json(path / _MANIFEST) if (path / _MANIFEST).is_file() else {}
        ours = self.manifest.get("radpair_job") == job
        if path.exists() and not ours and (path.is_file() or any(map(_is_content, path.iterdir()))):
            other = self.manifest.get("radpair_job")
            held = f"the results of radpair {other}" if other else "other files"
            raise RadpairError(
                f"{path} holds {held}, not those of radpair {job}.\nChoose an empty or new --out."
            )
        self._version = _FORMAT_VERSIONS.get(job, 1)
        if (stored := self.manifest.get("format_version", self._version)) < _FIRST_RELEASED_VERSIONS.get(
            job, 1
        ):
            raise RadpairError(
                f"{path} is from before radpair's first release.\nRun the {job} again, with a new --out."
            )
        if stored > self._version:
            raise RadpairError(f"{path} was written by a newer radpair.\nUpgrade radpair to open it.")

    @classmethod
    def existing(cls, path: Path) -> OutputFolder:
        """The folder of whichever job wrote it."""
        if (path / _MANIFEST).is_file():
            return cls(path, read_json(path / _MANIFEST, "radpair_job")["radpair_job"])
        if not (path / _CLAIMS).is_dir():
            cause = "holds no results of radpair" if path.exists() else "does not exist"
            raise RadpairError(f"{path} {cause}.\nGive the folder that you named with --out.")
        return cls(path, "")

    @staticmethod
    def job_in(path: Path) -> str:
        """Empty where no job has written."""
        return read_json(path / _MANIFEST).get("radpair_job", "") if (path / _MANIFEST).is_file() else ""

    @contextmanager
    def locked(self, patient: bool = False) -> Iterator[None]:
        """For the one command that works here. Unless it is `patient`, it is refused if there is another."""
        refusal = f"Another radpair command is working in {self.path}.\nWait for it, or choose another --out."
        held = self.claim.when_free(f"working in {self.path}") if patient else self.claim.or_refuse(refusal)
        with explaining_full_disk(self.path), held:
            self._read_manifest()  # the last holder may have written it
            with self.reporting():
                for depth in ("", "*/", "state/*/"):
                    remove_partials(self.path, depth)
            yield

    def reporting(self) -> AbstractContextManager[None]:
        return Claim(self.path / _CLAIMS / "report").when_free("writing the report")

    def claim_on(self, name: str) -> Claim:
        return Claim(self.path / _CLAIMS / name)

    def unfinished(self, name: str) -> Path:
        """For a run's checkpoints, and its results until they are whole."""
        return self.path / "checkpoints" / name

    @property
    def slurm(self) -> Path:
        return self.path / _SLURM

    def write_manifest(self, contents: Mapping[str, Any]) -> None:
        self.manifest = {"radpair_job": self.job, "format_version": self._version, **contents}
        write_json(self.path / _MANIFEST, self.manifest)

    def of(self, run: Run) -> Path:
        return self.path / "runs" / run.name

    def is_finished(self, run: Run) -> bool:
        return (self.of(run) / _RECORD).is_file()

    def holds(self, run: Run) -> bool:
        """Like `is_finished`, but another run in its place is an error."""
        if (record := self.record(run.name)) and record["identity"] != run.identity:
            raise Fatal(
                f"{self.of(run)} is from other data or settings: {'; '.join(self.differences(run))}.\n"
                "Remove it, or choose another --out."
            )
        return bool(record)

    def record(self, name: str) -> dict[str, Any]:
        """What the finished run of this name depends on, and how it was done. Empty for any other."""
        path = self.path / "runs" / name / _RECORD
        return read_json(path) if path.is_file() else {}

    def finished_specs(self) -> list[dict[str, Any]]:
        records = sorted(self.path.glob(f"runs/*/*/{_RECORD}"))
        return [read_json(path, "spec")["spec"] for path in records]

    def machines(self, names: Sequence[str], this: Mapping[str, Any]) -> dict[str, Any]:
        """For the manifest: those that did the finished runs, and `this` one if any are left to do."""
        used = [{key: record[key] for key in this} if (record := self.record(n)) else this for n in names]
        first, *others = {hash_value(machine): machine for machine in used}.values()
        return {**first, "other_machines": others}

    def differences(self, run: Run) -> list[str]:
        """How the finished run in this one's place differs from it."""
        return differences(read_json(self.of(run) / _RECORD)["spec"], run.spec)

    @property
    def replaced(self) -> Path:
        return self.path / "replaced"

    def set_aside(self, run: Run) -> None:
        """Move the finished run in this one's place, so that it can come back."""
        place = self._aside(run, self.record(run.name)["identity"])
        shutil.rmtree(place, ignore_errors=True)
        place.parent.mkdir(parents=True, exist_ok=True)
        self.of(run).rename(place)

    def bring_back(self, run: Run) -> bool:
        if self.is_finished(run) or not (place := self._aside(run, run.identity)).is_dir():
            return False
        self.of(run).parent.mkdir(parents=True, exist_ok=True)
        place.rename(self.of(run))
        return True

    def _aside(self, run: Run, identity: str) -> Path:
        return self.replaced / run.name / identity[:16]

    @contextmanager
    def publishing(self, run: Run, how: dict[str, Any]) -> Iterator[Path]:
        """Yield a folder for the run's files. It takes its place in one rename, with `how` as it then is."""
        with atomic(self.of(run), within=self.unfinished(run.name)) as partial:
            partial.mkdir()
            (partial / _RECORD).touch()
            yield partial
            (partial / _RECORD).unlink()  # fails if the folder was cleared while this process was suspended
            write_json(partial / _RECORD, {"identity": run.identity, "spec": run.spec, **how})
            flush_to_disk(*filter(Path.is_file, partial.rglob("*")))


def read_run_file[Read](path: Path, read: Callable[[Path], Read]) -> Read:
    try:
        return read(path)
    except (OSError, ValueError, SafetensorError) as error:
        raise RadpairError(
            f"{path} cannot be read: {first_line(error)}.\nRemove {path.parent} to have that run done again."
        ) from error


def _is_content(path: Path) -> bool:
    """Slurm's jobs are submitted before there is a manifest."""
    ours = {_CLAIMS, _SLURM} if path.with_name(_CLAIMS).is_dir() else set()
    return path.name not in {*ours, ".DS_Store"} and not path.name.startswith(PARTIAL)


def read_json(path: Path, *keys: str) -> dict[str, Any]:
    """All of it, or only these keys."""
    try:
        stored = dict(json.loads(path.read_bytes()))
        return {key: stored[key] for key in keys or stored}
    except (ValueError, TypeError, KeyError) as error:
        raise RadpairError(
            f"{path} is damaged or not radpair's.\nRestore it, or choose another --out."
        ) from error
