import shutil

import pytest
from support import blotches

import radpair
from radpair import RadpairError
from radpair.datasets.reading import read_pairs

ROWS = {
    "train": [("a1", "A mass, round.", "C1;C2"), ("a2", 'A 5" rod', "")],
    "valid": [("b1", "CT", "C2")],
    "test": [("c1", "MRI", "C3")],
}
ROCO = {"caption": "{}_captions.csv", "concept": "{}_concepts.csv", "images": "{}_images"}
CLEF_2023 = {
    "caption": "ImageCLEFmedical_Caption_2023_caption_prediction_{}_labels.csv",
    "concept": "ImageCLEFmedical_Caption_2023_concept_detection_{}_labels.csv",
    "images": "ImageCLEFmedical_Caption_2023_{}_images",
}


def write(folder, names=ROCO, zipped=True, labelled=tuple(ROWS)):
    for split, rows in ROWS.items():
        images = folder / names["images"].format(split)
        (images / split).mkdir(parents=True)
        (images / split / "._litter.jpg").write_text("")
        for name, *_ in rows:
            blotches(list(name.encode())).save(images / split / f"{name}.jpg")
        if zipped:
            shutil.make_archive(images, "zip", images)
            shutil.rmtree(images)
        if split in labelled:
            for kind, column, cell in (("caption", "Caption", 1), ("concept", "CUIs", 2)):
                lines = [("ID", column), *((row[0], row[cell]) for row in rows)]
                if names is ROCO:
                    text = "".join('{},"{}"\n'.format(key, value.replace('"', '""')) for key, value in lines)
                else:
                    text = "".join(
                        f"{key}\t{value.lower() if key == 'ID' else value}\n" for key, value in lines
                    )
                (folder / names[kind].format(split)).write_text(text)
    (folder / "train_concepts_manual.csv").write_text("ID,CUIs\na1,C9\na2,\n")
    return folder


@pytest.mark.parametrize(("names", "zipped"), [(ROCO, True), (ROCO, False), (CLEF_2023, True)])
def test_every_edition_reads_the_same(tmp_path, names, zipped):
    pairs = read_pairs(write(tmp_path, names, zipped), {})
    expected = [[name, caption, split] for split, rows in ROWS.items() for name, caption, _ in rows]
    assert pairs.table[["id", "text", "split"]].to_numpy().tolist() == expected
    assert pairs.labels.to_dict("list") == {"C1": [1, 0, 0, 0], "C2": [1, 0, 1, 0], "C3": [0, 0, 0, 1]}
    assert [path.rpartition("/")[2] for path in pairs.table["image"]] == [
        "a1.jpg",
        "a2.jpg",
        "b1.jpg",
        "c1.jpg",
    ]
    assert pairs.excluded == {}


@pytest.mark.parametrize("test_table", [None, "ID\nc1\n", "ID,Caption\nc1,\n"])
def test_an_unlabelled_test_split_is_counted(tmp_path, test_table):
    write(tmp_path, labelled=["train", "valid"])
    if test_table:
        (tmp_path / "test_captions.csv").write_text(test_table)
    found = radpair.inspect(tmp_path)
    assert (found.excluded, list(found.splits)) == ({"test image without labels": 1}, ["train", "valid"])
    assert found.labels_per_image.pairs == {0: 1, 1: 1, 2: 1}


def test_a_blank_table_of_concepts_holds_no_negatives(tmp_path):
    (write(tmp_path) / "test_concepts.csv").write_text("ID,CUIs\nc1,\n")
    assert read_pairs(tmp_path, {}).excluded == {"no labels": 1}


def test_articles_are_patients_and_concepts_have_names(tmp_path):
    write(tmp_path)
    with pytest.raises(RadpairError, match="--column patient=none"):
        radpair.study(tmp_path, tmp_path / "out")
    (tmp_path / "license_information.csv").write_text("ID,PMCID\na1,PMC1\na2,PMC1\nb1,PMC2\nc1,PMC2\n")
    (tmp_path / "cui_mapping.csv").write_text("CUI,Canonical name\nC1,Mass\nC8,Unused\n")
    found = radpair.inspect(tmp_path)
    assert found.split_problem
    assert (found.patients, found.label_names) == (2, {"C1": "Mass"})
    assert [(leak.kind, leak.first, leak.second, leak.example) for leak in found.audit.leaks] == [
        ("patients", "valid", "test", ("b1", "c1"))
    ]


def test_every_row_is_kept_or_counted(tmp_path):
    write(tmp_path)
    (tmp_path / "train_captions.csv").write_text("ID,Caption\na1,x\na1,x\nnone,x\ngone,x\n,x\n")
    (tmp_path / "train_concepts.csv").write_text("ID,CUIs\na1,C1\na2,C1\ngone,C1\n")
    reasons = ["repeated row", "empty id", "empty text", "no labels", "missing image"]
    assert read_pairs(tmp_path, {}).excluded == dict.fromkeys(reasons, 1)
    (tmp_path / "train_concepts.csv").write_text("ID,CUIs\na1,C1\na1,C2\n")
    with pytest.raises(RadpairError, match=r'train_concepts\.csv, row 3: the id "a1"'):
        read_pairs(tmp_path, {})


def test_a_folder_can_be_a_table_too(tmp_path):
    write(tmp_path, zipped=False)
    (tmp_path / "pairs.csv").write_text("image,text,patient,mass\na1,x,p,1\n")
    assert (len(read_pairs(tmp_path, {})), len(read_pairs(tmp_path, {}, contest=True))) == (1, 4)
    found = radpair.inspect(tmp_path)
    assert (found.samples, found.contest.samples) == (1, 4)
