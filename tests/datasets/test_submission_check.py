import pytest

from radpair import RadpairError
from radpair.datasets.submission_check import read_gold, read_submission


def test_a_bar_inside_a_caption_does_not_make_the_2023_form(tmp_path):
    (path := tmp_path / "submission.csv").write_text('im1,"CT\nleft|right"\nim2,MRI\n')
    found = read_submission(path, "Caption", ["im1", "im2"])
    assert found.values == {"im1": "CT\nleft|right", "im2": "MRI"}
    assert found.flaws == [(1, "the header is not exactly ID,Caption")]
    with pytest.raises(RadpairError, match="no rows under a header"):
        read_gold(path, "Caption")


def test_the_gold_file_of_other_images_gives_one_cause_and_not_one_a_row(tmp_path):
    (path := tmp_path / "submission.csv").write_text("ID,Caption\ntest1,CT\ntest2,MRI\n")
    with pytest.raises(RadpairError) as error:
        read_submission(path, "Caption", ["valid1", "valid2"])
    cause, _remedy = str(error.value).splitlines()
    assert 'row 2 has "test1"' in cause
    assert 'starts with "valid1"' in cause
