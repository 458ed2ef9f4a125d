import pandas as pd
import pytest

from radpair.core.files import atomic, write_csv


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a") as partial:
        partial.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"id": ["=1+1", "@x", "-2+3", "-7", "a=b"], "auc": -0.5, "empty": None})
    write_csv(tmp_path / "t.csv", table)
    cells = ["'=1+1", "'@x", "'-2+3", "-7", "a=b"]
    assert (tmp_path / "t.csv").read_text().splitlines()[1:] == [f"{cell},-0.5," for cell in cells]
