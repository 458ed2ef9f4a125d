import shutil

import pytest

import radpair
from radpair import RadpairError

GOLD = "ID,CUIs\na,C1;C2\nb,C0040405;C3\nc,\n1.2.840.7,C4\n"
GOOD = "ID,CUIs\na,C1\nb,C0040405;C0024485;C3\nc,\n1.2.840.7,C5\n"
F1 = (2 / 3 + 4 / 5 + 1 + 0) / 4


@pytest.fixture
def score(tmp_path):
    def score(predicted, gold=GOLD, manual=None):
        for name, text in {"submission.csv": predicted, "gold.csv": gold, "manual.csv": manual or ""}.items():
            (tmp_path / name).write_bytes(text.encode())
        manual = manual and tmp_path / "manual.csv"
        return radpair.score("concepts", tmp_path / "submission.csv", tmp_path / "gold.csv", manual=manual)

    return score


def test_both_scores_by_hand(score):
    scores = score(GOOD, manual="ID,CUIs\na,C0817096\nb,C0040405;C3\nc,\n1.2.840.7,C4\n").scores
    assert (scores["f1"], scores["f1_manual"]) == pytest.approx((F1, (0 + 2 / 3) / 2))
    assert (scores["images"], scores["images_manual"], scores["contest_accepts"]) == (4, 2, True)
    assert scores["f1_ci_low"] < F1 < scores["f1_ci_high"]


def test_manual_without_a_manual_concept_has_no_value(score):
    assert score(GOOD, manual=GOLD.replace("C0040405", "C9")).scores["f1_manual"] is None
    with pytest.raises(RadpairError, match='no row for "b"'):
        score(GOOD, manual="ID,CUIs\na,C1\n")


@pytest.mark.parametrize(
    "text", [GOOD.replace("\n", "\r\n"), "c|\nb|C0040405;C0024485;C3\na|C1\n1.2.840.7|C5"]
)
def test_what_the_contests_accept(score, text):
    assert score(text) == score(GOOD)


def test_a_zip(score, tmp_path):
    expected = score(GOOD)
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "submission.csv")
    assert radpair.score("concepts", packed, tmp_path / "gold.csv") == expected


@pytest.mark.parametrize(
    "gold",
    [
        GOLD.replace(",", "|")[8:],
        GOLD.replace("C1;C2", '"C1,C2"'),
        GOLD.replace(",", "\t").replace("CUIs", "cuis"),
        "\ufeffTitle\n\n" + GOLD.replace("C1;", " c1 ; "),
    ],
)
def test_a_gold_file_as_people_save_it(score, gold):
    assert score(GOOD, gold) == score(GOOD)


@pytest.mark.parametrize(
    ("text", "row", "cause"),
    [
        ("\ufeff" + GOOD, 1, "byte-order mark"),
        (GOOD.replace("CUIs", "cuis"), 1, "header"),
        (GOOD.replace(",", "\t"), 1, "header"),
        (GOOD.removeprefix("ID,CUIs\n"), 1, "header"),
        (GOOD + "\n", 6, "blank"),
        (GOOD.replace(",", "|")[8:] + "\n", 5, "blank"),
        (GOOD.replace("a,", "a, "), 2, "space"),
        (GOOD.replace("C1", "c1"), 2, "lower case"),
        (GOOD.replace("a,", "a.jpg,"), 2, 'should be "a"'),
        (GOOD.replace("c,", "c"), 4, "1 cell"),
        (GOOD.replace("c,\n", "") + "c,\n", 4, "order"),
    ],
)
def test_a_flaw_of_form_is_named_and_changes_no_score(score, text, row, cause, capsys):
    scored = score(text)
    assert (scored.scores["f1"], scored.scores["contest_accepts"]) == (pytest.approx(F1), False)
    assert scored.flaws[0][0] == row
    assert cause in scored.flaws[0][1]
    assert f"row {row}: " in capsys.readouterr().err


def test_every_bad_row_is_named(score):
    many = ";".join(f"C{n}" for n in range(101))
    gold = "ID,CUIs\n" + "".join(f"{name},C1\n" for name in "abcdefg")
    with pytest.raises(RadpairError) as refusal:
        score(f"ID,CUIs\na,C1;C1\nb,C1;\nc,{many}\nd,lung\ne,C1,C2\nx,C1\na,C1\nf,C1\n", gold)
    assert [line.strip() for line in str(refusal.value).splitlines()[1:-1]] == [
        'row 2: "C1" is listed more than once',
        "row 3: a concept is empty: there is a ; too many",
        "row 4: it has 101 concepts, and the limit is 100",
        'row 5: "lung" is not a CUI, which is a C and digits',
        "row 6: it has 3 cells, not 2",
        'row 7: the id "x" is not in the gold file',
        'row 8: the id "a" is already in row 2',
        'the id "g" has no row',
    ]


@pytest.mark.parametrize("cell", ['"effusion, left"', "None", "x|y", "'+heart;b"])
def test_other_names_than_cuis_score_1_against_themselves(score, cell):
    text = f"ID,CUIs\na,{cell}\nb,mass\n"
    assert score(text, text.replace("'", "")).scores["f1"] == 1


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (GOOD.replace("CUIs", "CUIs,more").replace("C1", "C1,C2"), "row 2: it has 3 cells"),
        ("a,C9\n" + GOOD, 'row 3: the id "a" is already in row 1'),
        ("x|C1;C2;C3\n", 'row 1 has "x"'),
    ],
)
def test_no_cell_is_passed_over(score, text, problem):
    with pytest.raises(RadpairError, match=problem):
        score(text)


@pytest.mark.parametrize(
    "gold", [GOLD.replace(";", ","), GOLD + "a,C9\n", GOLD + ",C9\n", "image,labels\na,C1\n"]
)
def test_a_gold_file_in_doubt_is_refused(score, gold):
    with pytest.raises(RadpairError, match=r"gold\.csv"):
        score(GOOD, gold)


@pytest.mark.parametrize("text", ["", "ID,CUIs\n", "ID,Caption\na,A lung\n", "something else\n"])
def test_what_is_no_submission_is_refused(score, text):
    with pytest.raises(RadpairError, match=r"submission\.csv"):
        score(text)
