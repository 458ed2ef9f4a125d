"""The comparisons within each variant, and between it and the default one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from radpair.studies.pretext.analysis.effects import task_effects
from radpair.studies.pretext.analysis.measure import Measures, Places, places_by_variant, table_of_tests
from radpair.studies.pretext.analysis.scores import Scores
from radpair.studies.pretext.names import DEFAULT, IMAGE_VARIANT
from radpair.studies.pretext.scenarios import IMAGE_ONLY

Variants = Mapping[str, Places]


def locate_runs(runs: pd.DataFrame, manifest: Mapping[str, Any]) -> Variants:
    """The rows of `runs` by variant. An image-only control with no runs gets the image-only variant's."""
    variants = places_by_variant(runs, manifest["served_by"]["finetune"])
    shared_rows = variants.get(IMAGE_VARIANT, {}).get(manifest["control_scenario"])
    if shared_rows and IMAGE_ONLY in manifest["settings"]["controls"]:
        variants[DEFAULT] = {**variants[DEFAULT], IMAGE_ONLY: variants[DEFAULT].get(IMAGE_ONLY, shared_rows)}
    return variants


def get_image_only_runs(variants: Variants, manifest: Mapping[str, Any]) -> Places:
    """By scenario: the runs that had the default variant's settings, but no text."""
    default = variants[DEFAULT]
    if manifest["settings"]["finetune"]["input"] == "image":
        return default
    control = {manifest["control_scenario"]: default[IMAGE_ONLY]} if IMAGE_ONLY in default else {}
    return variants.get(IMAGE_VARIANT, control)


def compare_within(
    measures: Measures, about: Sequence[str], variants: Variants, family: Sequence[tuple[str, str]]
) -> pd.DataFrame:
    """`about` names the parts of a measure's key."""
    rows = [
        (*key, variant, a, b, *replace(measure, places=places).difference(a, b))
        for key, measure in measures.items()
        for variant, places in variants.items()
        for a, b in family
        if a in places and b in places
    ]
    return table_of_tests(rows, [*about, "variant"], ["a", "b"])


def compare_with_default(measures: Measures, about: Sequence[str], variants: Variants) -> pd.DataFrame:
    """A scenario that a variant leaves as it is has no row."""

    def changed() -> Iterator[tuple[str, str, Places]]:
        for variant, places in variants.items():
            for scenario, runs in places.items():
                if (usual := variants.get(DEFAULT, {}).get(scenario, runs)) != runs:
                    yield variant, scenario, {variant: runs, DEFAULT: usual}

    rows = [
        (*key, variant, scenario, *replace(measure, places=places).difference(variant, DEFAULT))
        for key, measure in measures.items()
        for variant, scenario, places in changed()
    ]
    return table_of_tests(rows, about, ["variant", "scenario"])


def effects_within(test_sets: Mapping[str, Scores], variants: Variants) -> pd.DataFrame:
    tables = [
        task_effects({name: replace(scores, places=places) for name, scores in test_sets.items()}).assign(
            variant=variant
        )
        for variant, places in variants.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    table.insert(2, "variant", table.pop("variant"))
    return table[table["variant"] != DEFAULT].reset_index(drop=True)
