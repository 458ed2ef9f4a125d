"""Writes a synthetic data set in ROCOv2's layout."""

from pathlib import Path

import pandas as pd

from radpair.core.files import atomic, write_csv, write_text
from radpair.core.seeds import stream
from radpair.datasets.reading import SYNTHETIC_MARK
from radpair.datasets.synthetic.generate import is_generated
from radpair.datasets.synthetic.pictures import draw_chest

CHEST, LARGE_HEART, PACEMAKER, FRACTURE = "C0817096", "C0018800", "C0030163", "C0035522"

_NAMES = {CHEST: "Chest", LARGE_HEART: "Cardiomegaly", PACEMAKER: "Pacemaker", FRACTURE: "Rib fracture"}
_PREVALENCE = {CHEST: 1.0, LARGE_HEART: 0.4, PACEMAKER: 0.35, FRACTURE: 0.1}
_SHARES = {"train": 0.6, "valid": 0.2, "test": 0.2}
_ABOUT = """These images and captions are synthetic: radpair generated them, and they show no real person.

Chest                    every image has it
Cardiomegaly, Pacemaker  the image shows them
Rib fracture             only the caption has it, so no model can detect it
"""


def generate_contest(folder: Path, images: int, seed: int) -> Path:
    """Write the data set, unless an earlier call did."""
    if is_generated(folder):
        return folder
    rng = stream(seed, "synthetic contest")
    with atomic(folder) as partial:
        for split, share in _SHARES.items():
            (partial / split).mkdir(parents=True)
            rows = []
            for number in range(round(share * images)):
                held = [concept for concept, prevalence in _PREVALENCE.items() if rng.random() < prevalence]
                name = f"synthetic_{split}_{number}"
                draw_chest(rng, LARGE_HEART in held, PACEMAKER in held).save(partial / split / f"{name}.png")
                findings = " and ".join(_NAMES[concept].lower() for concept in held[1:]) or "no finding"
                rows.append(
                    {"ID": name, "CUIs": ";".join(held), "Caption": f"Chest radiograph with {findings}."}
                )
            write_csv(partial / f"{split}_concepts.csv", pd.DataFrame(rows)[["ID", "CUIs"]])
            write_csv(partial / f"{split}_captions.csv", pd.DataFrame(rows)[["ID", "Caption"]])
        write_csv(
            partial / "cui_mapping.csv", pd.DataFrame(_NAMES.items(), columns=["CUI", "Canonical name"])
        )
        write_text(partial / SYNTHETIC_MARK, _ABOUT)
    return folder
