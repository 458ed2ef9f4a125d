"""Writes a synthetic data set in the table layout."""

from pathlib import Path

import pandas as pd

from radpair.core.errors import RadpairError
from radpair.core.files import atomic, write_csv, write_text
from radpair.core.seeds import stream
from radpair.datasets.reading import SYNTHETIC_MARK
from radpair.datasets.synthetic.pictures import draw_chest
from radpair.datasets.synthetic.reports import write_report
from radpair.datasets.table_layout import TABLE_NAME

_PREVALENCE = {"cardiomegaly": 0.4, "fracture": 0.3, "effusion": 0.5, "pacemaker": 0.25}
_ABOUT = """These images and reports are synthetic: radpair generated them, and they show no real person.

cardiomegaly  only the image shows it
fracture      only the text shows it
effusion      every text names it, so only reading the negation tells
pacemaker     both show it
"""


def is_generated(folder: Path) -> bool:
    if folder.exists() and not (folder / SYNTHETIC_MARK).exists():
        raise RadpairError(f"{folder} exists and is not radpair's synthetic data. Choose another --out.")
    return folder.exists()


def generate(folder: Path, pairs: int, seed: int) -> Path:
    """Write the data set, unless an earlier call did."""
    if is_generated(folder):
        return folder
    rng = stream(seed, "synthetic")
    rows = []
    patient = 0
    with atomic(folder) as partial:
        (partial / "images").mkdir(parents=True)
        for number in range(pairs):
            patient += rng.random() < 0.7
            has = {label: rng.random() < share for label, share in _PREVALENCE.items()}
            name = f"synthetic-{seed}-{number:05}"
            draw_chest(rng, has["cardiomegaly"], has["pacemaker"]).save(partial / f"images/{name}.png")
            rows.append(
                {
                    "id": name,
                    "patient": f"synthetic-{seed}-patient-{patient:05}",
                    "image": f"images/{name}.png",
                    "text": write_report(rng, has["fracture"], has["effusion"], has["pacemaker"]),
                }
                | {label: int(value) for label, value in has.items()}
            )
        write_csv(partial / TABLE_NAME, pd.DataFrame(rows))
        write_text(partial / SYNTHETIC_MARK, _ABOUT)
    return folder
