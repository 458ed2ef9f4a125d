"""The demo's concept detection: the default method on synthetic data, with only its smallest backbone."""

from pathlib import Path

from radpair.datasets.synthetic.contest import generate_contest

SETTINGS = {"backbones": "efficientnet"}


def demo_data(folder: Path) -> Path:
    return generate_contest(folder / "synthetic-contest", 300, seed=0)
