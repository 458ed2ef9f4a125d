"""How a study was really done: its settings, and where they depart from the paper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from radpair.core.settings import flatten
from radpair.datasets.mimic import layout as mimic
from radpair.reporting.settings import model_name
from radpair.reporting.tables import Cell, Row, Table
from radpair.studies.pretext.analysis.results import StudyResult

_REGIONS = {
    "grid": "a {size} by {size} grid of frozen image features",
    "detr": "36 regions from DETR",
    "maskrcnn": "36 regions from torchvision's Mask R-CNN (ResNet-50)",
    "tsv": "36 regions imported from files",
}

_MIMIC_ONLY = ("data.views", "data.label_file", "data.official_split", "data.other_root")
_MODELS = ("model.start", "model.tokenizer", "features.backbone")
# These change nothing that the paper describes, or have a row of their own below.
_NO_DEPARTURE = (
    "device",
    "threads",
    "workers",
    "control",
    "statistics.",
    "evaluations",
    "retrieval.",
    "external_patients",
    "features.extractor",
    "features.grid_size",
    "pretrain.validations",
)
_ALWAYS = (
    ("boxes", "in pixels", "from 0 to 1"),
    ("pixel values", "scaled differently for PNG and JPEG", "one decoder"),
    ("MLM head", "new and untied, in its code", "tied to the word embeddings"),
    ("hidden regions", "zeroed; the 80/10/10 rule in its code", "zeroed"),
    ("ITM mismatches", "may be the sample itself", "another patient, with a different text"),
    ("region layers", "reset before fine-tuning, in its code", "kept"),
    ("external test", "fine-tuned again, in its code", "one classifier for every test set"),
)


def regions(manifest: Mapping[str, Any]) -> str:
    name = manifest["settings"]["features"]["extractor"]
    if name not in _REGIONS:
        return f"the regions of the plug-in {name}"
    return _REGIONS[name].format(size=manifest["features"].get("grid_size", 6))


def shown_settings(result: StudyResult) -> dict[str, object]:
    """What was really used, and of a path only its last name."""
    manifest = result.manifest
    shown = _plain(manifest["settings"]) | flatten(result.statistics.model_dump(), "statistics.")
    shown |= {key: manifest[key] for key in ("device", "precision", "control_scenario")}
    del shown["threads"], shown["workers"]
    shown["threads per run"] = manifest["threads"]
    shown["model.region_width"] = manifest["sizes"]["region_width"]
    shown["features.pixels"] = manifest["features"].get("pixels")
    for key in _MODELS:
        shown[key] = None
        if model := manifest["models"].get(key.partition(".")[2]):
            shown[key] = model_name(model)
    is_mimic = any(about["layout"] == mimic.LAYOUT for about in result.test_sets.values())
    unused = [
        *(() if is_mimic else _MIMIC_ONLY),
        *(() if shown["features.files"] else ["features.size_order"]),
        *(() if shown["features.extractor"] == "grid" else ["features.grid_size"]),
    ]
    idle = [f"tasks.{name}." for name in manifest["settings"]["tasks"] if name not in manifest["tasks"]]
    idle += [] if result.retrieval else ["retrieval."]
    shown |= {f"plug-in {name}": source[:12] for name, source in manifest["plugins"].items()}
    return {
        key: value
        for key, value in shown.items()
        if value not in ("", None) and key not in unused and not key.startswith(tuple(idle))
    }


def departures_table(result: StudyResult) -> Table:
    manifest, shown = result.manifest, shown_settings(result)
    paper = _plain(manifest["paper_settings"]) | {"precision": "fp32"}
    sizes, internal = manifest["sizes"], manifest["data"]["internal"]
    asked = _plain(manifest["settings"])
    chosen = shown | {key: asked[key] for key in (*_MODELS, "features.pixels")}
    chosen["model.tokenizer"] = manifest["models"]["tokenizer"]["name"]
    facts = [
        ("data", mimic.LAYOUT, internal["layout"] if internal["layout"] == mimic.LAYOUT else "other data"),
        (
            "splits",
            "by study",
            f"by {'patient' if 'patient' in internal['columns'] else 'pair'}, with a validation split",
        ),
        ("encoder", "12 layers of width 768", f"{sizes['layers']} layers of width {sizes['hidden']}"),
        (
            "regions",
            "36 from Detectron2's Mask R-CNN (ResNet-101)",
            regions(manifest),
        ),
    ]
    settings = [
        (key, "the default" if value in ("", None) else str(value), str(shown[key]))
        for key, value in paper.items()
        if key in shown and chosen[key] != value and not key.startswith(_NO_DEPARTURE)
    ]
    lines = [*(fact for fact in facts if fact[1] != fact[2]), *settings, *_ALWAYS]
    rows = [Row(name, [Cell(theirs), Cell(ours)]) for name, theirs, ours in lines]
    return Table("what", ["the paper's recipe", "this study"], rows, is_prose=True)


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat = flatten(settings)
    flat["features.files"] = [Path(file).name for file in flat["features.files"] or ()]
    for key in ("data.label_file", "data.other_root"):
        flat[key] = Path(flat[key]).name
    return {
        key: ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
        for key, value in flat.items()
    }
