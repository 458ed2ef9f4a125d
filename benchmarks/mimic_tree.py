"""Writes a synthetic tree in MIMIC-CXR's layout, with tables and zipped reports. It holds no real data."""

import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

STUDIES, IMAGES, PATIENTS = 227_827, 377_110, 65_379
# From a quarter of the studies down to under 1%, much as in the real set.
PREVALENCE = {
    "Atelectasis": 0.23, "Cardiomegaly": 0.23, "Consolidation": 0.06, "Edema": 0.17,
    "Enlarged Cardiomediastinum": 0.04, "Fracture": 0.018, "Lung Lesion": 0.022, "Lung Opacity": 0.27,
    "No Finding": 0.2, "Pleural Effusion": 0.3, "Pleural Other": 0.008, "Pneumonia": 0.07,
    "Pneumothorax": 0.06, "Support Devices": 0.42,
}  # fmt: skip

_VIEWS = {"AP": 0.42, "PA": 0.24, "LATERAL": 0.21, "LL": 0.09, "": 0.04}
_HISTORY = "FINAL REPORT\n EXAMINATION:  CHEST (PORTABLE AP)\n \n INDICATION:  ___ with cough\n \n"
_FORMS = {
    _HISTORY + " FINDINGS: \n \n {}\n \n IMPRESSION: \n \n {}\n": 0.55,
    _HISTORY + " FINDINGS AND IMPRESSION:  {}\n {}\n": 0.05,
    _HISTORY + " FINDNGS:  {}\n \n CONCLUSION:  {}\n \n NOTIFICATION:  Told Dr. ___.\n": 0.05,
    _HISTORY + " IMPRESSION:  {}\n {}\n": 0.2,
    " WET READ: ___ 5:10 PM\n IMPRESSION: early\n ___________\n" + _HISTORY + " FINDINGS:  {}\n {}\n": 0.05,
    "FINAL ADDENDUM\n ADDENDUM:  Late.\n ___________\n" + _HISTORY + " FINDINGS:  {}\n {}\n": 0.02,
    _HISTORY + " {}\n {}\n": 0.08,
}


def write_tree(folder: Path, studies: int = STUDIES, seed: int = 0) -> pd.DataFrame:
    """Two sibling downloads under `folder`. Returns the metadata, with each image's path."""
    rng = np.random.default_rng(seed)
    patients, images = (round(total * studies / STUDIES) for total in (PATIENTS, IMAGES))
    # Most patients have a study or two, and a few have over a hundred.
    visits = rng.lognormal(0, 1.25, patients).clip(max=130)
    patient = np.sort([*range(patients), *rng.choice(patients, studies - patients, p=visits / visits.sum())])
    subject_id = (10_000_000 + np.sort(rng.choice(10_000_000, patients, replace=False)))[patient]
    study_id = 50_000_000 + rng.choice(10_000_000, studies, replace=False)
    study = np.sort([*range(studies), *rng.integers(studies, size=images - studies)])

    jpg, dicom = (folder / name / "2.1.0" for name in ("mimic-cxr-jpg", "mimic-cxr"))
    for root in (jpg, dicom):
        root.mkdir(parents=True)
    names = [
        "-".join(f"{part:08x}" for part in row) for row in rng.integers(2**32, size=(images, 5)).tolist()
    ]
    ids = pd.DataFrame({"dicom_id": names, "subject_id": subject_id[study], "study_id": study_id[study]})
    metadata = ids.assign(
        PerformedProcedureStepDescription="CHEST (PA AND LAT)",
        ViewPosition=rng.choice(list(_VIEWS), images, p=list(_VIEWS.values())),
        Rows=3000,
        Columns=2500,
        StudyDate=21800506,
        StudyTime=213014.531,
        ProcedureCodeSequence_CodeMeaning="CHEST (PA AND LAT)",
        ViewCodeSequence_CodeMeaning="postero-anterior",
        PatientOrientationCodeSequence_CodeMeaning="Erect",
    )
    split = rng.choice(["train", "validate", "test"], patients, p=[0.9, 0.05, 0.05])[patient[study]]
    keys = pd.DataFrame({"subject_id": subject_id, "study_id": study_id})
    tables = {"metadata": metadata, "split": ids.assign(split=split)}
    tables |= {name: keys.join(_labels(patient, rng)).iloc[8:] for name in ("chexpert", "negbio")}
    for name, table in tables.items():
        table.to_csv(
            jpg / f"mimic-cxr-2.0.0-{name}.csv.gz",
            index=False,
            compression={"method": "gzip", "compresslevel": 1},
        )

    stems = [f"files/p{str(p)[:2]}/p{p}/s{s}" for p, s in zip(subject_id, study_id, strict=True)]
    _write_reports(dicom / "mimic-cxr-reports.zip", stems, rng)
    (folder / "SYNTHETIC.txt").write_text("Generated in MIMIC-CXR's layout. It holds no real data.\n")
    return metadata.assign(
        path=[f"{jpg}/{stems[n]}/{name}.jpg" for n, name in zip(study, names, strict=True)]
    )


def _labels(patient: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Findings go together, and recur in one patient's studies, which is what makes splitting hard."""
    shape = (len(patient), len(PREVALENCE))
    own = rng.normal(size=(patient.max() + 1, shape[1]))[patient]
    risk = 0.6 * own + 0.4 * rng.normal(size=(shape[0], 1)) + 0.48**0.5 * rng.normal(size=shape)
    others = rng.choice([np.nan, 0, -1], shape, p=[0.85, 0.1, 0.05])
    return pd.DataFrame(
        np.where(norm.cdf(risk) < list(PREVALENCE.values()), 1, others), columns=list(PREVALENCE)
    )


def _write_reports(path: Path, stems: list[str], rng: np.random.Generator) -> None:
    letters = list("etaoinshrdlucmpf")
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(20_000)])
    passages = [
        textwrap.fill(
            " ".join(words[rng.zipf(1.3, rng.integers(10, 60)) % len(words)]) + ".", 78, subsequent_indent=" "
        )
        for _ in range(5000)
    ]
    forms = rng.choice(len(_FORMS), len(stems), p=list(_FORMS.values()))
    choices = rng.integers(len(passages), size=(len(stems), 2))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for stem, form, (first, second) in zip(stems, forms, choices, strict=True):
            archive.writestr(
                f"{stem}.txt", " " * 33 + list(_FORMS)[form].format(passages[first], passages[second])
            )
