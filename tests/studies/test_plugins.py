import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from support import stamps

import radpair
from radpair import RadpairError

pytestmark = pytest.mark.usefixtures("no_figures")

EXAMPLES = Path(__file__).parents[2] / "examples"
OTHER_KINDS = """
import torch
from radpair.plugin import Block, JointEncoder, RegionExtractor

class Deeper(JointEncoder):
    name = "deeper"

    def __init__(self, sizes, dropout):
        super().__init__(sizes, dropout)
        self.first = Block(sizes, dropout)

    def embed(self, batch):
        rows = super().embed(batch)
        return self.first(rows, rows)

class Stripes(RegionExtractor):
    name, side, classes = "stripes", 12, 2

    def __call__(self, pixels):
        rows = pixels[..., 0] / 255
        return rows, torch.linspace(0, 1, 48).view(12, 4).expand(len(rows), -1, -1), rows[..., 3] > 0.3
"""


@pytest.fixture
def brief(tiny):
    return tiny | {"seeds": 1, "pretrain.steps": 4, "finetune.epochs": 1}


@pytest.fixture
def task_file(tmp_path):
    return (EXAMPLES / "swapped_words.py").copy(tmp_path / "my task.py")


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_adding_or_editing_a_task_trains_only_what_has_it(chests, brief, task_file, tmp_path):
    out = tmp_path / "out"

    def trained(scenarios, **plugins):
        before = stamps(out)
        result = radpair.study(
            chests, out, settings=brief | {"scenarios": scenarios, "controls": ["text-only"]}, **plugins
        )
        assert result.scenarios == scenarios
        return {name for name, _ in stamps(out).items() - before.items()}

    def scores():
        return pd.read_parquet(out / "predictions/swap_p0_s0.parquet")["score"].tolist()

    every = ["general", "mlm", "swap", "mlm+swap"]
    trained(every[:2])
    own = {"swap_p0", "swap_p0_s0", "mlm+swap_p0", "mlm+swap_p0_s0"}
    assert trained(every, plugins=task_file) == own
    assert "Let some tokens of a report change places" in (out / "report.html").read_text()
    first, done = scores(), stamps(out)
    assert not trained(every, plugins=task_file)
    assert not trained(every[:2])

    edit(task_file, "= 0.3", "= 0.6")
    assert trained(every, plugins=task_file) == own
    assert scores() != first
    with pytest.raises(RadpairError, match=r"tasks\.swap\.rate was 0\.6"):
        radpair.study(
            chests, out, settings=brief | {"scenarios": ["swap"], "tasks.swap.rate": 0.1}, plugins=task_file
        )
    edit(task_file, "= 0.6", "= 0.3")
    trained(every, plugins=task_file)
    assert (scores(), stamps(out)) == (first, done)


def test_every_setting_of_a_plug_in_is_part_of_its_runs(chests, brief, task_file, tmp_path):
    edit(task_file, "= 0.3", '= 0.3\n        combine: str = "a"')
    settings = brief | {"scenarios": ["swap"]}
    radpair.study(chests, tmp_path / "out", settings=settings, plugins=task_file)
    for key, value in {"tasks.swap.combine": "b", "tasks.swap.weight": 2}.items():
        with pytest.raises(RadpairError, match=f"{key} was"):
            radpair.study(chests, tmp_path / "out", settings=settings | {key: value}, plugins=task_file)


def test_a_task_with_nothing_to_predict_fails_alone(chests, brief, tmp_path):
    with pytest.raises(RadpairError, match="oov finds nothing to predict"):  # these tokens have no pieces
        radpair.study(chests, tmp_path, settings=brief | {"scenarios": ["mlm+oov", "general"]})
    assert set(pd.read_csv(tmp_path / "results.csv")["scenario"]) == {"general"}


def test_a_plug_in_that_raises_fails_only_its_own_runs(chests, brief, task_file, tmp_path):
    settings = brief | {"scenarios": ["swap", "mlm", "general"], "workers": 2, "threads": 2}
    edit(task_file, "        outputs = enc", "        1 / 0\n        outputs = enc")
    with pytest.raises(RadpairError, match=r"pretrain/swap_p0:\n.*my task.py, line 27: ZeroDivisionError"):
        radpair.study(chests, tmp_path / "out", settings=settings, plugins=[task_file])
    log = tmp_path / "out/logs/pretrain/swap_p0.log"
    assert 'my task.py", line 27, in loss\n    1 / 0' in log.read_text()
    assert radpair.status(tmp_path / "out").runs["state"].tolist() == ["failed", "left", *["done"] * 3]
    assert set(pd.read_csv(tmp_path / "out/results.csv")["scenario"]) == {"mlm", "general"}
    assert str(tmp_path) not in (tmp_path / "out/report.html").read_text()

    edit(task_file, "1 / 0", "")
    assert (
        len(
            radpair.study(
                chests, tmp_path / "out", settings=settings | {"workers": 1}, plugins=task_file
            ).scenarios
        )
        == 3
    )
    assert not log.exists()


def test_an_encoder_and_an_extractor_plug_in_alike(chests, brief, tmp_path):
    (file := tmp_path / "kinds.py").write_text(OTHER_KINDS)
    with pytest.raises(RadpairError, match="mrc needs a class for each region"):
        radpair.study(chests, tmp_path / "out", settings=brief | {"scenarios": ["mrc"]})
    settings = brief | {"scenarios": ["mrc"], "model.encoder": "deeper", "features.extractor": "stripes"}
    del settings["features.backbone"], settings["features.pixels"]
    result = radpair.study(chests, tmp_path / "out", settings=settings, plugins=file)
    assert "A deeper encoder" in result.report.read_text()
    assert (result.manifest["sizes"]["region"], result.manifest["sizes"]["region_classes"]) == (12, 2)
    stored = pd.read_parquet(result.folder / "predictions").query("label == 'fracture'").set_index("id")
    table = radpair.predict(result.folder, chests, plugins=file, allow_flagged=True).table.set_index("id")
    assert table.loc[stored.index, "fracture"].tolist() == pytest.approx(stored["score"].tolist(), abs=5e-3)

    before = stamps(result.folder)
    edit(file, "/ 255", "/ 200")
    with pytest.raises(RadpairError, match="deeper has changed"):
        radpair.predict(result.folder, chests, plugins=file, allow_flagged=True)
    radpair.study(chests, result.folder, settings=settings, plugins=file)
    assert not stamps(result.folder).items() & before.items()


def test_the_notebook_runs(chests, brief, tmp_path, monkeypatch, capsys):
    (recipe := tmp_path / "tiny.toml").write_text("".join(f"{k} = {v!r}\n" for k, v in brief.items()))
    monkeypatch.setattr(sys, "argv", ["", str(chests), str(tmp_path), str(recipe)])
    scope = runpy.run_path(str(EXAMPLES / "afternoon.py"), run_name="__main__")
    assert len(scope["result"].variants) == 4
    assert torch.isfinite(scope["pooled"]).all()
    assert "Pooled vectors: (5, 32)" in capsys.readouterr().out
