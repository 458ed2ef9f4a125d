import base64
import re

import pandas as pd
import pytest
from browser import faults
from support import edited_copy

import radpair
from radpair.studies.pretext.scenarios import CONTROLS

HOSTILE = {"fracture": "<script>x</script>", "effusion": "=1+1", "cardiomegaly": r"a_b & c% $\x$"}


@pytest.fixture(scope="module")
def result(chests, other_chests, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    data = edited_copy(chests, folder / "data", lambda table: table.rename(columns=HOSTILE))
    external = edited_copy(other_chests, folder / "a&b", lambda table: table.assign(pacemaker=1))
    return radpair.study(
        data, folder / "out", external=external, settings=tiny | {"controls": list(CONTROLS)}
    )


def rows_named(result, name):
    rows = re.findall(rf'<th scope="row">{name}</th>(.*?)</tr>', result.report.read_text())
    return [re.findall(r">([^<]*)</td>", row) for row in rows]


def test_tables_2_and_3_show_the_stored_figures(result, chests):
    table = pd.read_csv(chests / "pairs.csv").merge(pd.read_csv(result.folder / "splits.csv"), on="id")
    by_split = table.groupby("split")["pacemaker"]
    prevalence = [f"{share:.2%}" for share in by_split.mean()[["pretrain", "valid", "finetune", "test"]]]
    runs = result.results.query("label == 'pacemaker' and test_set == 'internal'").groupby(
        "scenario", sort=False
    )
    auc, auprc = (
        [f"{seeds.mean():.3f} ({seeds.std():.4f})".removesuffix(" (nan)") for _, seeds in runs[metric]]
        for metric in ("auc", "auprc")
    )
    counts, undefined = [str(by_split.sum()["test"]), prevalence[3]], ["30", "100.00%", *["undefined"] * 7]
    assert rows_named(result, "pacemaker") == [
        [*counts, *auc],
        undefined,
        [*counts, *auprc],
        undefined,
        [*prevalence, "100.00%"],
    ]


def test_the_page_its_tables_and_its_figures_are_safe_to_share(result, tiny):
    page = result.report.read_text()
    figures = [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)', page)]
    tables = [path.read_text() for path in result.folder.glob("tables/*")]
    for private in ("synthetic-0", "There is no", str(result.folder.parent), tiny["model.start"]):
        assert not any(private in text for text in (page, *figures, *tables))


def test_each_figure_is_on_the_page_and_a_png_and_a_pdf(result):
    kinds = ("forest", "image", "seeds", "heat-map", "roc", "prevalence")
    names = {"pretrain-losses", "finetune-losses", *(f"{kind}_internal" for kind in kinds)}
    for ending, start in {"png": b"\x89PNG", "pdf": b"%PDF"}.items():
        files = result.folder.glob(f"figures/*.{ending}")
        assert {path.stem for path in files if path.read_bytes().startswith(start)} == names
    assert result.report.read_text().count("<img") == len(names)


def test_the_methods_have_the_real_settings_and_the_departures(result):
    assert "for 12 steps of 8 pairs" in result.report.read_text()
    assert rows_named(result, "pretrain.steps") == [["200000", "12"]]
    assert rows_named(result, "tasks.mlm.rate") == []


def test_names_stay_text(result):
    assert "<script>" not in result.report.read_text()
    assert "a&amp;b" in result.report.read_text()
    assert len(rows_named(result, "&lt;script&gt;x&lt;/script&gt;")) == 3
    for name in ("results.csv", "summary.csv", "controls.csv", "delong.csv", "tables/auc_internal.csv"):
        assert "'=1+1" in set(pd.read_csv(result.folder / name)["label"])
    assert r"a\_b \& c\% \$\textbackslash{}x\$ & " in (result.folder / "tables/auc_internal.tex").read_text()


def test_the_page_works_in_a_browser(result):
    assert faults(result.report) == []
