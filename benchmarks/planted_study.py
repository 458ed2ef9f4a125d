"""Writes the folder of a finished study, with synthetic predictions whose true AUCs are chosen."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from radpair.components.catalogue import Catalogue
from radpair.core.device import Compute
from radpair.core.files import write_csv, write_json
from radpair.runs.provenance import describe_machine
from radpair.studies.pretext.names import DEFAULT, IMAGE_VARIANT, titled
from radpair.studies.pretext.scenarios import BAG_OF_WORDS, IMAGE_ONLY, LINEAR_PROBE, SCENARIOS, as_file_name
from radpair.studies.pretext.variants import load_design, variant_name

CHOSEN_MODELS = {
    BAG_OF_WORDS: {"terms": "word 1- and 2-grams", "penalty": "L1", "C": 1},
    LINEAR_PROBE: {"grid_size": 3, "penalty": 3},
}


def plant_study(folder, true_auc, prevalences, sizes, changes, layout="table", image_only_auc=None):
    """`true_auc(scenario, pretrain_seed, seed, test_set, label)` gives each AUC. `sizes` is by test set.

    `image_only_auc` does the same for the image-only variant. Without it, the study has no such variant.
    """
    design = load_design(
        "paper", {"evaluations": ["image-only"] if image_only_auc else []} | changes, Catalogue(), {}
    )
    rng, settings = np.random.default_rng(0), design.settings
    controls = [name for name in settings.controls if not (image_only_auc and name == IMAGE_ONLY)]
    planted = [(name, DEFAULT, true_auc) for name in (*settings.scenarios, *controls)]
    planted += [(name, IMAGE_VARIANT, image_only_auc) for name in settings.scenarios if image_only_auc]
    truths = {
        name: pd.DataFrame(
            rng.random((size, len(prevalences))) < [*prevalences.values()], columns=[*prevalences]
        )
        for name, size in sizes.items()
    }
    cases = {
        name: pd.DataFrame({"test_set": name, "id": [f"case{n}" for n in range(size)]})
        for name, size in sizes.items()
    }
    shared = {name: rng.normal(size=truth.shape) for name, truth in truths.items()}
    names = []

    def finish(name, spec, task):
        names.append(name)
        write_json(folder / "runs" / name / "run.json", {"spec": spec, "seconds": 1.0})
        log = {
            "step": [0, 10, 10],
            "task": task,
            "split": ["valid", "train", "valid"],
            "loss": [0.7, 0.2, 0.3],
        }
        write_csv(
            folder / "runs" / name / "losses.csv",
            pd.DataFrame(log).assign(accuracy=np.nan, constant_loss={"mfr": 0.5, "itm": 0.693}.get(task)),
        )
        return folder / "runs" / name

    for scenario, variant, get_auc in planted:
        once = scenario in CHOSEN_MODELS
        for p, s in np.ndindex((1, 1) if once else (settings.pretrain.seeds, settings.seeds)):
            spec = {"scenario": scenario, "variant": variant, "pretrain_seed": p}
            if s == 0 and variant == DEFAULT and scenario in SCENARIOS and SCENARIOS[scenario].tasks:
                finish(f"pretrain/{scenario}_p{p}", spec, SCENARIOS[scenario].tasks[0])
            title = titled(as_file_name(scenario) + ("" if once else f"_p{p}_s{s}"), variant)
            run, tables = finish(f"finetune/{title}", spec, "classification"), []
            for name, truth in truths.items():
                gaps = 2**0.5 * ndtri([get_auc(scenario, p, s, name, label) for label in truth])
                scores = gaps * truth.to_numpy() + 0.8 * shared[name] + 0.6 * rng.normal(size=truth.shape)
                rows = cases[name].merge(pd.DataFrame({"label": truth.columns}), how="cross")
                tables.append(rows.assign(truth=truth.to_numpy("int8").ravel(), score=expit(scores).ravel()))
            about = {"run": title, "scenario": scenario, "variant": variant, "pretrain_seed": p, "seed": s}
            table = pd.concat(tables)
            table.assign(**about)[[*about, *table]].to_parquet(run / "predictions.parquet", index=False)
            if once:
                write_json(run / "chosen.json", CHOSEN_MODELS[scenario])

    groups = [table.assign(group=rng.integers(len(table), size=len(table))) for table in cases.values()]
    pd.concat(groups).to_parquet(folder / "cases.parquet", index=False)
    counts = {
        name: {"samples": len(truth), "patients": table["group"].nunique(), "labels": truth.sum().to_dict()}
        for (name, truth), table in zip(truths.items(), groups, strict=True)
    }
    about = {
        "layout": layout,
        "columns": {"patient": "patient"},
        "synthetic": True,
        "excluded": {},
        "remarks": {},
    }
    internal = counts.pop("internal")
    splits = dict.fromkeys(("pretrain", "valid", "finetune", "test"), internal)
    whole = internal | {key: 4 * internal[key] for key in ("samples", "patients")} | {"splits": splits}
    model = {"name": "synthetic", "revision": None}
    variants = {variant_name(variant.changes): variant.changes for variant in design.variants}
    manifest = {
        "radpair_job": "study",
        "format_version": 3,
        "recipe": design.recipe_name,
        "settings": settings.model_dump(),
        "paper_settings": load_design("paper", {}, Catalogue(), {}).settings.model_dump(),
        "control_scenario": settings.controlled,
        "tasks": dict.fromkeys(settings.used_tasks, ""),
        "plugins": {},
        "levels": design.levels,
        "variants": variants,
        "served_by": {"finetune": {name: dict.fromkeys(settings.scenarios, name) for name in variants}},
        "data": {"internal": about | whole, "external": {name: about | own for name, own in counts.items()}},
        "models": {"start": model, "tokenizer": model},
        "features": {"extractor": "maskrcnn"},
        "sizes": {"layers": 12, "hidden": 768, "region_width": 2048},
        **describe_machine(Compute.choose(settings)),
        "other_machines": [],
        "runs": names,
    }
    write_json(folder / "manifest.json", manifest)
    return folder
