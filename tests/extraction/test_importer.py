import base64
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support import make_pairs

import radpair
from radpair import RadpairError
from radpair.extraction.importer import Importer
from radpair.extraction.settings import FeatureSettings

pytestmark = pytest.mark.usefixtures("empty_cache")

BOXES = np.tile(np.float32([10, 30, 100, 300]), (36, 1))  # in an image 100 wide and 300 high


def features(seed, count=36, width=8):
    return np.random.default_rng(seed).random((count, width), np.float32)


def row(name, regions, sides=(300, 100), boxes=BOXES, wrap="{}", extra=""):
    boxes = np.resize(boxes, (len(regions), 4))
    arrays = [wrap.format(base64.b64encode(array.tobytes()).decode()) for array in (boxes, regions)]
    return "\t".join([name, *map(str, sides), str(len(regions)), *arrays]) + extra + "\n"


def imported(tmp_path, rows, names=("a",), **settings):
    (tmp_path / "r.tsv").write_text("".join(rows))
    importer = Importer(FeatureSettings(extractor="tsv", files=str(tmp_path), **settings))
    pairs = make_pairs(names, [[0]] * len(names)).with_columns(image=[f"img/{name}.jpg" for name in names])
    pairs = importer.with_features(pairs)
    return pairs, *importer.store.read(pairs.table["digest"].tolist())


@pytest.mark.parametrize("form", [{}, {"sides": (100, 300)}, {"wrap": "b'{}'", "extra": "\tb'AAAA'\r"}])
def test_both_tools_files_give_the_same_regions(tmp_path, form):
    small = np.float32([0, 0, 50, 50])  # fits either order
    rows = [row("first", features(1), boxes=small, **form), "\n", row("a.png", features(0), **form)]
    pairs, regions, boxes = imported(tmp_path, rows, ["first", "absent", "a"])
    assert pairs.excluded == {"no regions": 1}
    assert regions[1].equal(torch.from_numpy(features(0)).half())
    assert boxes[:, 0].flatten().tolist() == pytest.approx([0, 0, 0.5, 1 / 6, 0.1, 0.1, 1, 1])


def matched(tmp_path, names, *sets):
    """The place in the file of each pair's regions. A set is its folder, its images and its ids."""
    (tmp_path / "r.tsv").write_text(
        "".join(row(name, np.full((36, 8), n, np.float32)) for n, name in enumerate(names))
    )
    importer, places = Importer(FeatureSettings(extractor="tsv", files=str(tmp_path))), []
    for folder, images, ids in sets:
        pairs = make_pairs(images, [[0]] * len(images)).with_columns(image=images, id=ids or images)
        pairs = importer.with_features(replace(pairs, source=tmp_path / folder / "t.csv"))
        places += importer.store.read(pairs.table["digest"].tolist())[0][:, 0, 0].tolist()
    return places


def test_no_pair_gets_a_namesakes_regions(tmp_path):
    views = ("a", ["p2/view.jpg", "p3/view.jpg", "p1/view.jpg"], None)
    assert matched(tmp_path, ["/old/p1/view.jpg", "/old/p2/view.jpg"], views) == [1, 0]
    sites = [(site, ["img/0.jpg"], ["x"]) for site in "ab"]
    assert matched(tmp_path, ["b/img/0", "a/img/0"], *sites) == [1, 0]
    assert matched(tmp_path, ["y", "x"], ("a", ["0.jpg", "1.jpg"], ["x", "y"])) == [1, 0]
    for names, sets, cause in [
        (["view"], [views], "fit the regions"),
        (["img/0"], sites, "fit the regions"),
        (["0", "1"], [("a", ["1.png", "2.png"], ["0", "1"])], "name different rows"),
        (["p1/view", "p2/view"], [("a", ["view.jpg"], None)], "could have the regions"),
    ]:
        with pytest.raises(RadpairError, match=cause):
            matched(tmp_path, names, *sets)


def test_there_are_always_36_regions(tmp_path):
    pairs, regions, _ = imported(tmp_path, [row("a", features(0, 10)), row("b", features(0, 50))], ["a", "b"])
    assert regions[0, 10:20].equal(regions[0, :10])
    assert regions[1].equal(torch.from_numpy(features(0, 50)[:36]).half())
    assert list(pairs.remarks.values()) == [1, 1]


def test_an_order_that_the_boxes_do_not_show_must_be_given(tmp_path):
    rows = [row("a", features(0), boxes=np.float32([0, 0, 50, 60]))]
    with pytest.raises(RadpairError, match=r"features\.size_order"):
        imported(tmp_path, rows)
    assert imported(tmp_path, rows, size_order="height-width")[2][0, 0].tolist() == pytest.approx(
        [0, 0, 0.5, 0.2]
    )


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (row("b", features(1))[:-40], "cut short"),
        ("b\t1\t2\n", "3 of the 6 columns"),
        (row("a", features(1)), 'other regions for "a"'),
        (row("b", features(1, width=9)), "9 features, not 8"),
        (row("b", features(1), sides=(100, 300)), "outside the image"),
        (row("b", features(1) * np.nan), "out of range"),
    ],
    ids=range(6),
)
def test_a_bad_row_is_named(tmp_path, second, cause):
    with pytest.raises(RadpairError, match=f"r.tsv, row 2: .*{cause}"):
        imported(tmp_path, [row("a", features(0)), second])


def test_the_file_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr("radpair.extraction.store.SHARD_IMAGES", 8)
    (path := tmp_path / "r.tsv").write_text(
        "".join(row(f"pair{n}", features(n, width=1024)) for n in range(100))
    )
    importer = Importer(FeatureSettings(extractor="tsv", files=str(path)))
    tracemalloc.start()
    importer.with_features(make_pairs([0], [[0]]).with_columns(image=""))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4


def test_a_study_runs_on_imported_regions_with_no_images(chests, tiny, tmp_path, no_figures):
    table = pd.read_csv(shutil.copy(chests / "pairs.csv", tmp_path), dtype=str)
    (tmp_path / "r.tsv").write_text("".join(row(name, features(n)) for n, name in enumerate(table["id"][1:])))
    settings = tiny | {"features.extractor": "tsv", "features.files": str(tmp_path / "r.tsv"), "seeds": 1}
    del settings["features.backbone"], settings["features.pixels"]
    assert radpair.study(tmp_path, tmp_path / "out", settings=settings, dry_run=True).images_to_extract == 0
    result = radpair.study(tmp_path, tmp_path / "out", settings=settings)
    assert result.manifest["data"]["internal"]["excluded"] == {"no regions": 1}
    assert "imported from files" in (page := result.report.read_text())
    assert str(tmp_path) not in page


def test_the_authors_class_scores_become_classes(tmp_path):
    scores = np.eye(5, dtype=np.float32)[np.arange(36) % 5]
    rows = (
        row("a", features(0), extra="\t" + base64.b64encode(scores.tobytes()).decode()),
        row("b", features(1)),
    )
    pairs, *_ = imported(tmp_path, rows, ["a", "b"])
    store = Importer(FeatureSettings(extractor="tsv", files=str(tmp_path))).store
    assert store.classes == 5
    assert store.read_classes(pairs.table["digest"].tolist()).tolist() == [
        [n % 5 for n in range(36)],
        [-1] * 36,
    ]
