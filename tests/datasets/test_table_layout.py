import csv
import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import dicom

import radpair
from radpair import RadpairError
from radpair.datasets.reading import read_pairs
from radpair.datasets.request import DataSettings

CLEAN = """id,patient,image,text,mass,cyst
007,p1,img/a.png,"A mass, large; round",1,0
010,p1,img/b.png,Nothing,0,0
2,NA,img/c.png,None,1,1
"""


@pytest.fixture
def write(tmp_path):
    (tmp_path / "img").mkdir()
    for name in "abc":
        Image.new("L", (8, 8)).save(tmp_path / f"img/{name}.png")

    def write(text):
        (tmp_path / "pairs.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path

    return write


def with_separator(text, separator):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows(csv.reader(io.StringIO(text)))
    return saved.getvalue()


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": with_separator(CLEAN, ";").replace(";1;0", ";1,0;0,0"),
    "tabs": with_separator(CLEAN, "\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "old line ends": CLEAN.replace("\n", "\r"),
    "title": 'Report export, 2026\n"made by; us",,\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n"),
    "usual names": CLEAN.replace("id,patient,image,text", " ID ,Subject ID,FileName,Report"),
    "words for labels": CLEAN.replace(",1,0", ",TRUE,no").replace(",1,1", ",1.0,Yes"),
    "exponents": CLEAN.replace(",1,0", ",1.00e+00,0.00e+00"),
    "saved index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "another order": "\n".join(CLEAN.splitlines()[:1] + CLEAN.splitlines()[:0:-1]),
    "file names alone": CLEAN.replace("img/", ""),
    "windows paths": CLEAN.replace("img/", "img\\").replace("a.png", "A.PNG"),
    "two files joined": CLEAN.replace("2,NA", CLEAN.splitlines()[0] + "\n2,NA"),
    "no extensions": CLEAN.replace(".png", ""),
    "blank and uncertain labels": CLEAN.replace(",1,0", ",1,").replace(",0,0", ",-1.0,NA"),
    "labels as names": re.sub(r"(?m),1,0$", ",mass", CLEAN)
    .replace("mass,cyst", "Finding Labels")
    .replace(",0,0", ",")
    .replace(",1,1", ",mass|cyst"),
    "wrapped text": CLEAN.replace("mass, large", "mass,\n  large"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(write, form):
    folder = write(FORMS[form])
    pairs = read_pairs(folder, {})
    assert pairs.table[["id", "patient", "text", "image"]].to_numpy().tolist() == [
        ["007", "p1", "A mass, large; round", str(folder / "img/a.png")],
        ["010", "p1", "Nothing", str(folder / "img/b.png")],
        ["2", "NA", "None", str(folder / "img/c.png")],
    ]
    assert pairs.labels.to_dict("list") == {"mass": [1, 0, 1], "cyst": [0, 0, 1]}
    assert pairs.excluded == {}


def with_title_and_notes(table, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["An export"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Pairs", startrow=2, startcol=1, index=False)
        book.sheets["Pairs"].merge_cells("C4:C5")  # one patient


SAVERS = {
    "pairs.tsv": lambda table, path: table.to_csv(path, sep="\t"),
    "pairs.csv.gz": lambda table, path: table.to_csv(path),
    "Pairs.xlsx": with_title_and_notes,
    "pairs.parquet": lambda table, path: table.set_axis([5, 1, 0]).to_parquet(path),
    "pairs.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_pairs(write, name):
    folder = write(CLEAN)
    (folder / "pairs.csv").unlink()
    table = pd.DataFrame(
        {
            "id": ["007", "010", "2"],
            "MRN": [12345678901, 12345678901, 7],
            "image": ["a.png", "b.png", "c.png"],
            "text": ["One", "Two\nlines", "Œdème"],
            "mass": [1.0, None, -1.0],
            "cyst": [False, False, True],
        }
    )
    SAVERS[name](table, folder / name)
    pairs = read_pairs(folder, {})
    assert pairs.table[["id", "patient", "text"]].to_numpy().tolist() == [
        ["007", "12345678901", "One"],
        ["010", "12345678901", "Two lines"],
        ["2", "7", "Œdème"],
    ]
    assert pairs.labels.to_dict("list") == {"mass": [1, 0, 0], "cyst": [0, 0, 1]}


@pytest.mark.parametrize("name", list(SAVERS)[1:])
def test_a_damaged_file_of_any_format_gets_a_message(tmp_path, name):
    SAVERS[name](pd.read_csv(io.StringIO(CLEAN)), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(RadpairError, match=f"{name}.*(cannot be read|not a whole|line 3)"):
        read_pairs(path, {})


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!"])
def test_a_spreadsheets_error_is_no_blank_label(tmp_path, error):
    pd.read_csv(io.StringIO(CLEAN), na_filter=False).assign(mass=[1, error, 0]).to_excel(tmp_path / "t.xlsx")
    with pytest.raises(RadpairError, match=f'row 3: the label "mass" is "{error}"'):
        read_pairs(tmp_path / "t.xlsx", {}, need_images=False)


def labels_of(folder, *cells):
    rows = [{"image": "x", "text": f"{n} \ud83d", "patient": "p", "labels": c} for n, c in enumerate(cells)]
    (folder / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return read_pairs(folder / "t.jsonl", {}, need_images=False).positives


def test_names_of_labels_stay_whole_and_apart(tmp_path):
    assert labels_of(tmp_path, ["Fracture, rib"], ["Mass"], []) == {"Fracture, rib": 1, "Mass": 1}
    assert labels_of(tmp_path, "518.1", "51.81;518.1") == {"518.1": 2, "51.81": 1}
    for cell in ([1, 0], "{'mass': 1}"):
        with pytest.raises(RadpairError, match="not names of labels"):
            labels_of(tmp_path, cell)


@pytest.mark.parametrize("separator", ",\t")
def test_a_stray_quote_swallows_no_row(tmp_path, separator):
    texts = ['"Bat wing" sign', '"Open', "Plain", 'A rod of 2"']
    rows = [f"x{n},p,{text},{n % 2}" for n, text in enumerate([*texts, '"Said ""no"""'])]
    (tmp_path / "t.csv").write_text(
        "\n".join(["A title", "image,patient,text,mass", *rows]).replace(",", separator)
    )
    pairs = read_pairs(tmp_path / "t.csv", {}, need_images=False)
    assert (pairs.table["text"].tolist(), pairs.labels["mass"].tolist()) == (
        [*texts, 'Said "no"'],
        [0, 1, 0, 1, 0],
    )


def test_a_far_cell_in_a_workbook_is_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.read_csv(io.StringIO(CLEAN)).to_excel(book)
        book.book.create_sheet()["XFD1048576"] = "x"
    with pytest.raises(RadpairError, match="over the limit"):
        read_pairs(tmp_path / "t.xlsx", {})


def test_features_needs_no_patient_but_refuses_a_misspelt_column(write, tiny):
    folder = write(CLEAN.replace("patient", "who"))
    assert radpair.features(folder, settings=tiny).samples == 3
    with pytest.raises(RadpairError, match='no column "imag"'):
        radpair.features(folder, settings=tiny, columns={"image": "imag"})


def test_two_sheets_that_could_be_the_table_are_ambiguous(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("2025", "2026"):
            pd.read_csv(io.StringIO(CLEAN)).to_excel(book, sheet_name=name)
    with pytest.raises(RadpairError, match='sheets "2025" and "2026"'):
        read_pairs(tmp_path / "t.xlsx", {})


@pytest.mark.parametrize(
    "listed", [["a", "b c"], "['a', 'b c']", "['a' 'b c']", "[a, b c]", {"a": 1, "b c": True}]
)
def test_labels_can_be_a_list(tmp_path, listed):
    none = dict.fromkeys(listed, 0) if isinstance(listed, dict) else "NaN"
    rows = [{"image": "x", "text": "x", "patient": "p", "labels": labels} for labels in (listed, none)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    labels = read_pairs(tmp_path / "t.jsonl", {}, need_images=False).labels
    assert labels.to_dict("list") == {"a": [1, 0], "b c": [1, 0]}


@pytest.mark.parametrize(
    ("policy", "mass", "excluded"),
    [("negative", [1, 0, 1], {}), ("positive", [1, 1, 1], {}), ("drop", [1, 1], {"uncertain label": 1})],
)
def test_the_uncertain_policy(write, policy, mass, excluded):
    pairs = read_pairs(write(CLEAN.replace(",0,0", ",-1,0")), {}, DataSettings(uncertain=policy))
    assert (pairs.labels["mass"].tolist(), pairs.excluded) == (mass, excluded)


def test_a_row_that_was_never_labelled_is_no_negative(write):
    assert read_pairs(write(CLEAN.replace(",0,0", ",,")), {}).excluded == {"no labels": 1}
    only_ones = read_pairs(write(CLEAN.replace(",0", ",")), {})
    assert (only_ones.excluded, only_ones.remarks) == ({}, {"blank labels counted as negative": 3})


def test_patients_come_from_dicom_headers(write):
    folder = write("file,report\n1.2.3,x\n1.2.4,y\n1.2.5,z\na.png,w\n")
    for name, patient in (("1.2.3", "007"), ("1.2.4", "007"), ("1.2.5", "7")):
        dicom(np.zeros((4, 4), np.uint8), PatientID=patient).save_as(
            folder / "img" / name, enforce_file_format=True
        )
    pairs = read_pairs(folder, {})
    assert (pairs.table["patient"].tolist(), pairs.excluded) == (
        ["007", "007", "7"],
        {"no patient in header": 1},
    )
    assert read_pairs(folder, {"patient": "none"}).patients == 4


@given(st.lists(st.text('ab ,;|"\t\né=', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [[text, f"{n:03}", "p", "x.png"] for n, text in enumerate(texts)]
        csv.writer(file, delimiter=separator).writerows([["text", "id", "patient", "image"], *rows])
    assert read_pairs(path, {}, need_images=False).table["text"].tolist() == [
        " ".join(t.split()) for t in texts
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("text", "words"), "no text column. Its columns are: id, patient, image, words"),
        (CLEAN.replace("patient", "who"), "no safe split(.|\n)*--column patient=none"),
        (CLEAN.replace("id,patient", "mrn,subject_id"), 'both "subject_id" and "mrn"'),
        (CLEAN.replace("cyst", "Mass"), 'two columns named "Mass"'),
        (
            "A title\n\n" + CLEAN.replace(",0,0", ",2,0"),
            'row 5: the label "mass" is "2", not 0, 1, -1 or blank',
        ),
        (CLEAN.replace("010", "007"), 'row 3: the id "007" is already used by row 2'),
        (CLEAN.replace("Nothing", "No,thing"), "row 3: 7 cells, but the header has 6"),
        (CLEAN.replace("Nothing", '"Nothing'), "row 3: the row cannot be read"),
        (CLEAN.replace("Nothing", "Œdème").encode("cp1252"), "line 3: this is not UTF-8"),
        (
            CLEAN.replace("img/", "im/"),
            r'row 2: the image "im/a.png" does not exist \(2 more.*\n.*mean "img/a.png"',
        ),
        (CLEAN.replace("cyst", "split"), 'row 2: the split "0" is not train, valid or test'),
        (CLEAN.splitlines()[0], "no rows of data"),
        ("", "no rows of data"),
    ],
)
def test_bad_tables_get_a_message(write, text, message):
    with pytest.raises(RadpairError, match=message):
        read_pairs(write(text), {})


def test_a_file_name_in_two_folders_is_ambiguous(write):
    folder = write(CLEAN.replace("img/", ""))
    shutil.copytree(folder / "img", folder / "masks")
    with pytest.raises(RadpairError, match=r'could be "img/a\.png" or "masks/a\.png"'):
        read_pairs(folder, {})


def test_every_row_is_kept_or_counted(write):
    extra = "Total,,,,2,1\n4,,a.png,x,1,0\n5,p2,z.png,x,1,0\n6,p3,bad.png,x,1,0\n7,p3,,x,1,0\n"
    folder = write(CLEAN + extra + CLEAN.splitlines()[2])
    (folder / "img/bad.png").write_bytes((folder / "img/a.png").read_bytes()[:45])
    found = radpair.inspect(folder)
    assert (found.samples, found.patients, found.labels) == (3, 2, {"mass": 2, "cyst": 1})
    reasons = [
        "repeated row",
        "empty text",
        "empty patient",
        "empty image",
        "missing image",
        "unreadable image",
    ]
    assert found.excluded == dict.fromkeys(reasons, 1)
    assert radpair.inspect(folder, text_only=True).samples == 6


def test_columns_can_be_named(write):
    folder = write(
        "scan,words,found,male,age\na.png,x,Mass; pleural cyst,1,40\na.png,y,,0,1\nb.png,z,mass,1,70\n"
    )
    chosen = {"image": "Scan", "text": "words", "patient": "none"}
    pairs = read_pairs(folder, chosen | {"labels": "found"})
    assert pairs.table["id"].tolist() == pairs.table["patient"].tolist() == ["a.png", "a.png#2", "b.png"]
    assert pairs.labels.to_dict("list") == {"Mass": [1, 0, 1], "pleural cyst": [1, 0, 0]}
    assert list(read_pairs(folder, chosen).labels) == ["male"]
    assert list(read_pairs(folder, chosen | {"ignore": "male"}).labels) == []
    with pytest.raises(RadpairError, match=r'no column "word"\. Did you mean "words"'):
        read_pairs(folder, chosen | {"text": "word"})


def test_the_real_tables(real_data):
    found = radpair.inspect(real_data / "roco", external=real_data / "medpix")
    roco, medpix = found, found.external["medpix"]
    assert {name: split.samples for name, split in roco.contest.splits.items()} == {
        "train": 2674,
        "valid": 603,
        "test": 610,
    }
    assert (roco.samples, roco.patients, len(roco.labels), roco.labels["ct"]) == (4645, 4236, 13, 1113)
    assert (medpix.samples, medpix.patients, len(medpix.labels), medpix.excluded) == (890, 323, 7, {})
