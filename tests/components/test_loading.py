import ast
import importlib
import pickle
import sys
from pathlib import Path

import pytest

from radpair import RadpairError, plugin
from radpair.components.catalogue import Catalogue
from radpair.core.shipping import packed
from radpair.studies.pretext.variants import load_design

EXAMPLE = Path(__file__).parents[2] / "examples/swapped_words.py"
SCRIPT = """
import functools, torch
from radpair.plugin import MaskedLanguageModelling

WORDS, TABLE, UNUSED = {"a", "b", "c"}, torch.ones(3), 1

@functools.cache
def helper(x, scale=2):
    return x * scale + len(WORDS)

class Base(MaskedLanguageModelling):
    factor = 5

    @property
    def shift(self):
        return 7

class Mine(Base):
    name = "mine"

    class Settings(Base.Settings):
        span: tuple[int, int] = (1, 9)

    @torch.no_grad()
    def prepare(self, batch, rng):
        return [helper(self.factor) - TABLE for _ in batch]
"""


def source_of(script):
    """As a notebook's cell would make it."""
    scope = {"__name__": "__main__"}
    exec(script, scope)
    return Catalogue([scope["Mine"]]).task("mine").source


@pytest.mark.parametrize(
    "edit",
    [('"c"', '"d"'), ("ones", "zeros"), ("scale=2", "scale=3"), ("x * s", "x / s"), ("= 5", "= 6"),
     ("return 7", "return 8"), ("(1, 9)", "(1, 8)"), ("- TABLE", "+ TABLE")],
)  # fmt: skip
def test_all_that_a_class_refers_to_is_its_identity(edit):
    assert source_of(SCRIPT.replace(*edit)) != source_of(SCRIPT)


def test_the_rest_of_a_script_is_not():
    assert source_of("\n\nimport json\n" + SCRIPT.replace("(3), 1", "(3), 2")) == source_of(SCRIPT)


@pytest.mark.parametrize(
    "use",
    [
        "import beside.part\nf = lambda: beside.part.X",
        "from beside.part import X\nf = lambda: X",
        "def f():\n from beside import part",
    ],
)
def test_each_file_gets_the_modules_that_lie_beside_it_now(tmp_path, use, monkeypatch):
    def source(folder, value):
        (tmp_path / folder / "beside").mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "beside/part.py").write_text(f"X = type(int.__dict__)({{'rate': {value}}})")
        (tmp_path / folder / "task.py").write_text(f"{use}\n{SCRIPT.replace('- TABLE', '- f()')}")
        return Catalogue([tmp_path / folder / "task.py"]).task("mine").source

    monkeypatch.setattr(sys, "path", [*sys.path])
    assert source("a", 1) == source("a", 1) != source("a", 22) != source("b", 333)


def test_a_worker_gets_the_code_that_was_hashed(tmp_path, monkeypatch):
    (tmp_path / "lab_module.py").write_text(SCRIPT)
    monkeypatch.syspath_prepend(tmp_path)
    parcel = packed(Catalogue([importlib.import_module("lab_module").Mine]).task("mine").kind)
    del sys.modules["lab_module"]
    (tmp_path / "lab_module.py").write_text(SCRIPT.replace("= 5", "= 66"))
    assert pickle.loads(parcel).factor == 5


def test_settings_take_tuples_and_sweeps(tmp_path):
    (tmp_path / "task.py").write_text(SCRIPT)
    changes = {"tasks.mine.span": [2, 4], "tasks.mine.rate": [0.1, 0.2], "evaluations": []}
    design = load_design("quick", changes, Catalogue([tmp_path / "task.py"]), {})
    found = [variant.settings.tasks["mine"] for variant in design.variants]
    assert [(own.span, own.rate) for own in found] == [((2, 4), 0.1), ((2, 4), 0.2)]
    assert design.settings.scenarios[-2:] == ["random", "mine"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "defines no plug-in"),
        ("x = (", r"task\.py.*SyntaxError"),
        ("\nimport nothing_like_it", r"task\.py, line 2: ModuleNotFoundError"),
        ("raise SystemExit", "SystemExit"),
        (SCRIPT.replace('name = "mine"', "pass"), "needs a name"),
        (SCRIPT.replace('"mine"', '"a+b"'), "needs a name"),
        (SCRIPT.replace('"mine"', '"mlm"'), '"mlm" is taken'),
        (SCRIPT.replace("MaskedLanguageModelling", "Objective"), "lacks loss"),
        (SCRIPT.replace("torch.ones(3)", "__import__('threading').Lock()"), "cannot be sent"),
    ],
)
def test_a_bad_file_gets_one_clear_error(tmp_path, text, message):
    (tmp_path / "task.py").write_text(text)
    with pytest.raises(RadpairError, match=message):
        Catalogue([tmp_path / "task.py"])


def test_an_installed_package_registers_by_entry_point_and_a_broken_one_harms_no_other(tmp_path, monkeypatch):
    (tmp_path / "lab_tasks.py").write_text(SCRIPT)
    (about := tmp_path / "lab_tasks-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: lab-tasks\nVersion: 1")
    (about / "entry_points.txt").write_text("[radpair.plugins]\nmine = lab_tasks:Mine\nbroken = absent:X")
    monkeypatch.syspath_prepend(tmp_path)
    assert Catalogue().task("mine").kind.factor == 5
    with pytest.raises(RadpairError, match=r"broken .*No module named 'absent'"):
        Catalogue().task("broken")
    with pytest.raises(RadpairError, match='no encoder "mine"'):
        Catalogue().encoder("mine")


def test_the_example_is_short_uses_public_names_and_is_the_one_in_the_docs():
    text = EXAMPLE.read_text()
    [ours] = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    assert len(text.splitlines()) <= 40
    assert ours.module == "radpair.plugin"
    assert {name.name for name in ours.names} <= set(plugin.__all__)
    assert text[text.index("import torch") :] in (EXAMPLE.parents[1] / "docs/plugins.md").read_text()
