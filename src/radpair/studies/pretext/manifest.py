"""What a study's manifest says: all that its report needs beside the runs."""

from typing import Any

from radpair.components.catalogue import Catalogue
from radpair.extraction.extract import Extractor
from radpair.extraction.settings import EXTRACTORS
from radpair.extraction.source import RegionSource
from radpair.studies.pretext.plan import Plan
from radpair.studies.pretext.variants import Design, load_design, variant_name


def describe_study(design: Design, plan: Plan, regions: RegionSource) -> dict[str, Any]:
    setup, settings = plan.setup, design.settings
    start, catalogue = setup.corpus.start, setup.catalogue
    models = {"start": start.checkpoint.files, "tokenizer": start.tokenizer.files}
    if isinstance(regions, Extractor) and settings.features.extractor in EXTRACTORS:
        models["backbone"] = regions.backbone.files
    return {
        "settings": settings.model_dump(mode="json"),
        "recipe": design.recipe_name,
        "recipes": design.recipes,
        "paper_settings": load_design("paper", {}, Catalogue(), {}).settings.model_dump(mode="json"),
        "control_scenario": settings.controlled,
        "tasks": {name: catalogue.task(name).summary for name in settings.used_tasks},
        "plugins": {
            name: plugin.source for name, plugin in catalogue.plugins.items() if name in design.components
        },
        "levels": design.levels,
        "variants": {variant_name(variant.changes): variant.changes for variant in design.variants},
        "served_by": plan.served_by,
        "data": setup.data.describe(),
        "truncated_texts": setup.corpus.count_truncated_texts(),
        "models": {role: {"name": files.name, "revision": files.revision} for role, files in models.items()},
        "features": regions.store.identity,
        "sizes": vars(setup.sizes),
        "runs": [run.name for run in plan.runs],
    }
