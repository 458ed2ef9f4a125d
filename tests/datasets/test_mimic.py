import shutil
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mimic_reading import largest_drift
from mimic_tree import PREVALENCE, write_tree
from support import blotches, dicom

import radpair
from radpair import RadpairError
from radpair.datasets.reading import read_pairs
from radpair.datasets.request import DataSettings

# Study, patient, views in file order, edema, and the report.
STUDIES = [
    (50000001, 10000032, ["LATERAL", "AP", "AP"], 1.0, "FINDINGS: Wet.\n IMPRESSION: Edema."),
    (50000002, 10000032, ["PA", "AP"], -1.0, "IMPRESSION: Perhaps."),
    (50000003, 19000001, ["AP"], None, "FINDINGS: Dry."),
    (50000004, 19000001, ["PA", "LL"], 0.0, "FINDINGS: Upright."),
    (50000005, 12000000, [""], 0.0, "FINDINGS: No view."),
    (50000006, 12000000, ["AP"], "no row", "FINDINGS: No labels."),
    (50000007, 12000000, ["AP"], 0.0, "No header."),
    (50000008, 12000000, ["AP"], 0.0, None),
    (50000009, 13000000, ["AP"], 0.0, "FINDINGS: Not downloaded."),
    (50000010, 14000000, ["AP"], 0.0, "FINDINGS: Truncated."),
]
EXCLUDED = {
    "no AP view": 2,
    "no labels": 1,
    "missing report": 1,
    "no findings or impression": 1,
    "missing image": 1,
}


@pytest.fixture
def roots(tmp_path):
    jpg, full = (tmp_path / "physionet.org/files" / name / "2.1.0" for name in ("mimic-cxr-jpg", "mimic-cxr"))
    full.mkdir(parents=True)
    images, labels = [], []
    with zipfile.ZipFile(full / "mimic-cxr-reports.zip", "w") as reports:
        for study, patient, views, edema, report in STUDIES:
            stem = f"files/p{str(patient)[:2]}/p{patient}/s{study}"
            if report:
                reports.writestr(f"{stem}.txt", f"     FINAL REPORT\n HISTORY: ___\n {report}\n")
            if edema != "no row":
                labels.append(
                    {"subject_id": patient, "study_id": study, **dict.fromkeys(PREVALENCE), "Edema": edema}
                )
            for n, view in enumerate(views):
                name = f"{9 - n}-{study}"
                images.append(
                    {"dicom_id": name, "subject_id": patient, "study_id": study, "ViewPosition": view}
                )
                if study != 50000009:
                    (jpg / stem).mkdir(parents=True, exist_ok=True)
                    blotches(study + 100 * n).save(jpg / stem / f"{name}.jpg")
    [truncated] = jpg.rglob("*50000010.jpg")
    truncated.write_bytes(truncated.read_bytes()[:900])
    images, labels = pd.DataFrame(images), pd.DataFrame(labels)
    splits = images["subject_id"].map({10000032: "validate", 19000001: "test"}).fillna("train")
    tables = {
        "metadata": images,
        "chexpert": labels,
        "negbio": labels.assign(Edema=0.0, Fracture=1.0),
        "split": images.assign(split=splits),
    }
    for name, table in tables.items():
        table.to_csv(jpg / f"mimic-cxr-2.0.0-{name}.csv{'' if name == 'split' else '.gz'}", index=False)
    return jpg, full


def read(folder, **settings):
    return read_pairs(folder, {}, DataSettings(**settings))


def check_selection(pairs, suffix=".jpg"):
    assert pairs.table[["id", "patient", "text"]].to_numpy().tolist() == [
        ["50000001", "10000032", "Edema. Wet."],
        ["50000002", "10000032", "Perhaps."],
        ["50000003", "19000001", "Dry."],
        ["50000010", "14000000", "Truncated."],
    ]
    assert [Path(path).name for path in pairs.table["image"][:2]] == [f"8-5000000{n}{suffix}" for n in (1, 2)]
    assert list(pairs.labels) == [name for name in PREVALENCE if name != "No Finding"]
    assert (pairs.labels["Edema"].tolist(), pairs.labels.sum(axis=None)) == ([1, 0, 0, 0], 1)
    assert pairs.excluded == EXCLUDED


def test_the_papers_selection_from_either_root_or_above(roots, tmp_path):
    jpg, full = roots
    for data in (jpg, full, jpg.parent, tmp_path, tmp_path / "physionet.org", full / "mimic-cxr-reports.zip"):
        check_selection(read(data))
    assert radpair.inspect(jpg).excluded == EXCLUDED | {"unreadable image": 1}
    assert radpair.inspect(jpg, text_only=True).samples == 5


def test_two_downloads_deep_in_one_folder(roots, tmp_path):
    for name, root in zip(("jpg", "dicom"), roots, strict=True):
        shutil.move(root, tmp_path / name / root.relative_to(tmp_path))
    check_selection(read(tmp_path))


def test_roots_that_lie_apart_need_a_setting(roots, tmp_path):
    jpg, elsewhere = roots[0], roots[1].rename(tmp_path / "reports")
    with pytest.raises(RadpairError, match=r"no reports(.|\n)*data\.other_root"):
        read(jpg)
    with pytest.raises(RadpairError, match=r"metadata\.csv(.|\n)*data\.other_root"):
        read(elsewhere)
    check_selection(read(jpg, other_root=str(elsewhere)))
    check_selection(read(elsewhere, other_root=str(jpg)))


def test_dicom_files_and_unpacked_reports_and_an_edit_of_one(roots):
    jpg, full = roots
    shutil.unpack_archive(full / "mimic-cxr-reports.zip", full)
    (full / "mimic-cxr-reports.zip").unlink()
    for image in list(jpg.rglob("*.jpg")):
        (target := full / image.relative_to(jpg).with_suffix(".dcm")).parent.mkdir(
            parents=True, exist_ok=True
        )
        dicom(np.zeros((4, 4), np.uint8)).save_as(target, enforce_file_format=True)
        image.unlink()
    check_selection(read(full), ".dcm")
    next(full.rglob("s50000002.txt")).write_text("IMPRESSION: Edited.")
    assert read(full).table["text"][1] == "Edited."


def test_the_settings(roots):
    jpg, _ = roots
    upright = read(jpg, views=["pa", "AP", ""]).table
    assert [Path(path).stem for path in upright["image"][:5]] == [
        "8-50000001",
        *(f"9-5000000{n}" for n in (2, 3, 4, 5)),
    ]
    assert read(jpg, views="PA").table["id"].tolist() == ["50000002", "50000004"]
    for label_file in ("negbio", str(jpg / "mimic-cxr-2.0.0-negbio.csv.gz")):
        assert read(jpg, label_file=label_file).positives["Fracture"] == 4
    assert read(jpg, uncertain="positive").positives["Edema"] == 2
    assert read(jpg, uncertain="drop").excluded["uncertain label"] == 1
    assert read(jpg, official_split=True).table["split"].tolist() == ["valid", "valid", "test", "train"]
    check_selection(read(jpg))
    with pytest.raises(RadpairError, match="text=report does not apply to MIMIC-CXR"):
        read_pairs(jpg, {"text": "report"})


def test_splits_keep_each_labels_prevalence(tmp_path):
    write_tree(tmp_path, studies=12_000)
    found = radpair.inspect(
        tmp_path, text_only=True, settings={"split.pretrain": 0.9, "split.finetune": 0.05, "split.test": 0.05}
    )
    assert (found.rows, found.audit.leaks, len(found.splits)) == (12_000, [], 4)
    assert largest_drift(asdict(found)) < 0.05
