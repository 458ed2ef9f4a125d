"""Sweeps and the harder evaluations: each is the study again, with some settings changed."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from radpair.components.catalogue import Catalogue
from radpair.core.errors import RadpairError
from radpair.core.settings import flatten
from radpair.studies.pretext.names import DEFAULT, IMAGE_ALONE, LABEL_EFFICIENCY
from radpair.studies.pretext.recipe import BUILT_IN, Recipes, read_recipe_changes, resolve_defaults
from radpair.studies.pretext.scenarios import SCENARIOS
from radpair.studies.pretext.settings import StudySettings, takes_list, to_settings

MOST_VARIANTS = 200

_SWEPT = ("model.", "tasks.", "pretrain.", "finetune.", "retrieval.")
_EVALUATIONS: dict[str, list[dict[str, Any]]] = {
    IMAGE_ALONE: [{"finetune.input": "image"}],
    LABEL_EFFICIENCY: [{"finetune.label_share": share} for share in (0.01, 0.1, 1.0)],
}


@dataclass(frozen=True)
class Variant:
    changes: Mapping[str, str]  # each setting that differs from the default variant's, as it is shown
    settings: StudySettings


@dataclass(frozen=True)
class Design:
    variants: Sequence[Variant]  # the default comes first
    levels: Mapping[str, Mapping[str, Any]]  # each varied setting's values by name; the default's first
    recipe_name: str  # of the built-in recipe that it is or extends
    recipes: Recipes

    @property
    def settings(self) -> StudySettings:
        return self.variants[0].settings

    @property
    def components(self) -> set[str]:
        """The names of the tasks, the encoders and the extractor that it uses."""
        encoders = (variant.settings.model.encoder for variant in self.variants)
        return {*self.settings.used_tasks, *encoders, self.settings.features.extractor}


def variant_name(changes: Mapping[str, str]) -> str:
    return ",".join(f"{key}={changes[key]}" for key in sorted(changes)) or DEFAULT


def load_design(
    recipe: str | Path,
    changes: Mapping[str, Any],
    catalogue: Catalogue,
    stored: Mapping[str, Any],
    recipes: Recipes = BUILT_IN,
) -> Design:
    """`stored` are the settings of the runs that the output directory holds, and `recipes` its defaults."""
    recipe_name, file_changes = read_recipe_changes(recipe)
    requested = file_changes | flatten(changes)
    defaults = resolve_defaults(recipe_name, requested, recipes)
    defaults["scenarios"] = [*defaults.get("scenarios", SCENARIOS), *catalogue.given_tasks]
    try:
        variants, levels = _expand_variants(defaults | requested, defaults, catalogue, flatten(stored))
        return Design(variants, levels, recipe_name, recipes)
    except RadpairError as error:
        if recipe in BUILT_IN:
            raise
        raise RadpairError(f"{error}\nCorrect it in {recipe}{' or in --set' if changes else ''}.") from error


def _expand_variants(
    values: dict[str, Any], built_in: Mapping[str, Any], catalogue: Catalogue, stored: Mapping[str, Any]
) -> tuple[list[Variant], dict[str, dict[str, Any]]]:
    lists = {key: value for key, value in values.items() if _is_sweep(key, value, catalogue)}
    if (size := math.prod(map(len, lists.values()))) > MOST_VARIANTS:
        raise RadpairError(
            f"The lists make {size:,} variants, and the limit is {MOST_VARIANTS}.\nShorten them."
        )
    values |= {key: listed[0] for key, listed in lists.items()}

    def checked(changes: Mapping[str, Any]) -> StudySettings:
        return to_settings(values | dict(changes), catalogue)

    def value_of(key: str, value: object) -> Any:
        return flatten(checked({key: value}).model_dump())[key]

    sweeps = {key: list(dict.fromkeys(value_of(key, v) for v in listed)) for key, listed in lists.items()}
    for key, listed in sweeps.items():
        usual = stored.get(key), built_in.get(key, checked({}).default_of(key))
        values[key] = next((own for value in usual for own in listed if own == value), listed[0])
    base, controlled = checked({}), stored.get("control_scenario")
    if stored.get("controls") and controlled in set(base.scenarios) - {base.controlled}:
        values.setdefault("control_scenario", controlled)  # or a new scenario would move the controls
        base = checked({})
    current = flatten(base.model_dump())
    swept = [dict(zip(sweeps, chosen, strict=True)) for chosen in product(*sweeps.values())]
    harder = [changes for name in base.evaluations for changes in _EVALUATIONS.get(name, [])]
    wanted = [
        {key: value for key, value in (changes | evaluation).items() if value != current[key]}
        for evaluation in ({}, *harder)
        for changes in ({}, *swept)
    ]
    levels: dict[str, list[Any]] = {}
    for key, value in (change for changes in wanted for change in changes.items()):
        levels[key] = list(dict.fromkeys([*levels.get(key, [current[key]]), value]))
    names = {key: dict(zip(own, _names(key, own), strict=True)) for key, own in levels.items()}
    variants = {}
    for changes in wanted:
        shown = {key: names[key][value] for key, value in changes.items()}
        variants[variant_name(shown)] = Variant(shown, checked(changes))
    return list(variants.values()), {key: {name: v for v, name in own.items()} for key, own in names.items()}


def _is_sweep(key: str, value: object, catalogue: Catalogue) -> bool:
    if not isinstance(value, list | tuple) or takes_list(key, catalogue):
        return False
    if not key.startswith(_SWEPT) or key == "pretrain.seeds" or key.endswith(".batch_parts"):
        raise RadpairError(
            f"The setting {key} takes one value, and cannot be swept.\n"
            "Use another --out for each value. Lists go in model, tasks, pretrain, finetune and retrieval."
        )
    if not value:
        raise RadpairError(f"The list of {key} is empty.\nGive it a value, or several.")
    return True


def _names(key: str, values: Sequence[object]) -> list[str]:
    """Fit for a file's name. Of paths, as few last parts as tell them apart, since reports are shared."""
    parts = [Path(str(value).lower() if isinstance(value, bool) else str(value)).parts for value in values]
    for count in range(1, max(map(len, parts)) + 1):
        names = [re.sub(r"[^\w.+-]", "-", "-".join(own[-count:])) or "none" for own in parts]
        if len({name.casefold() for name in names}) == len(names):
            return names
    raise RadpairError(f"Two values of {key} would have the same name.\nRemove or rename one.")
