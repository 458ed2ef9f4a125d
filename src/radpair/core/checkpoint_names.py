"""The names of checkpoints. They tell how far a run has come, to those who would not import torch."""

from pathlib import Path


def checkpoint_file(folder: Path, identity: str, step: int) -> Path:
    return folder / f"{identity[:16]}-{step}.safetensors"


def steps_by_file(folder: Path, identity: str = "") -> dict[Path, int]:
    """Without an identity, those of any."""
    files = folder.glob(f"{identity[:16] or '*'}-*.safetensors")
    return {file: int(step) for file in files if (step := file.stem.partition("-")[2]).isdecimal()}
