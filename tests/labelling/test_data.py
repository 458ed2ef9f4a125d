import pytest

from radpair.datasets.request import DataSettings
from radpair.labelling.data import ImageData


@pytest.fixture
def read(tmp_path):
    def read(header, train, test, **settings):
        rows = [f"{n}.png\tp{n}\ttrain\t{cells}" for n, cells in enumerate(train)]
        rows += [f"t{n}.png\tt{n}\ttest\t{cells}" for n, cells in enumerate(test)]
        for n in range(len(train)):
            (tmp_path / f"{n}.png").touch()
        (tmp_path / "pairs.tsv").write_text("\n".join([f"image\tpatient\tsplit\t{header}", *rows]))
        return ImageData.read(tmp_path, {}, DataSettings(**settings), "concept")

    return read


@pytest.mark.parametrize(
    ("header", "train", "test", "expected"),
    [
        ("labels", ["a,b", "b"], ["a;b", "a"], [{"a", "b"}, {"a"}]),
        ("labels", ["Heart"], ["HEART", ""], [{"Heart"}, set()]),
        ("a\tb", ["1\t0", "\t"], ["1\t", "\t"], [{"a"}, None]),
        ("a\tb", ["1\t0", "0\t-1"], ["-1\t1", "0\t1"], [None, {"b"}]),
        ("a\tb", ["1\t"], ["0\t0", "0\t0"], [set(), set()]),
    ],
)
def test_test_labels_decide_nothing_and_drop_no_row(read, header, train, test, expected):
    labelled, blank = (read(header, train, rows, uncertain="drop") for rows in (test, ["", ""]))
    assert labelled.outside_test["labels"].tolist() == blank.outside_test["labels"].tolist()
    assert [row.labels if row.labelled else None for row in labelled.asked.itertuples()] == expected
    assert blank.asked["labelled"].tolist() == [False, False]
