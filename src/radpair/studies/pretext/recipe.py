"""The recipes that fill a study's settings.

An output directory stores the built-in recipes that it was started with, so retuning one never changes it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from radpair.core.errors import RadpairError
from radpair.core.settings import read_toml

Recipes = Mapping[str, Mapping[str, Any]]  # by name: the dotted keys that each one's file sets

_DIRECTORY = Path(__file__).parent / "recipes"
_DEFAULT = "laptop"


def _read_recipe_directory(directory: Path) -> Recipes:
    return {path.stem: read_toml(path) for path in sorted(directory.glob("*.toml"))}


BUILT_IN = _read_recipe_directory(_DIRECTORY)


def get_directory_recipes(manifest: Mapping[str, Any]) -> Recipes:
    """The built-in recipes for the output directory with `manifest`, which is empty for a new directory."""
    if not manifest:
        return BUILT_IN
    return {**BUILT_IN, **(manifest.get("recipes") or _read_recipe_directory(_DIRECTORY / "0.1.0"))}


def read_recipe_changes(recipe: str | Path) -> tuple[str, dict[str, Any]]:
    """The name of the built-in recipe that `recipe` is or extends, and the keys that a user's file sets."""
    if recipe in BUILT_IN:
        return str(recipe), {}
    if not Path(recipe).is_file():
        raise RadpairError(f'There is no recipe "{recipe}".\nGive {", ".join(BUILT_IN)} or a TOML file.')
    changes = read_toml(Path(recipe))
    base = str(changes.pop("base", _DEFAULT))
    if base not in BUILT_IN:
        raise RadpairError(f'{recipe}: base is "{base}".\nIt must be one of {", ".join(BUILT_IN)}.')
    return base, changes


def resolve_defaults(name: str, changes: Mapping[str, Any], recipes: Recipes = BUILT_IN) -> dict[str, Any]:
    """The default recipe, then the one called `name`, without the keys that `changes` make inapplicable."""
    values: dict[str, Any] = {}
    for layer in (recipes[_DEFAULT], recipes[name]):
        values = _drop_other_extractor(values, layer) | dict(layer)
    return _drop_other_extractor(values, changes)


def _drop_other_extractor(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe's `features.*` keys configure its own extractor, and no other."""
    if changes.get("features.extractor") in (None, values.get("features.extractor")):
        return values
    return {key: value for key, value in values.items() if not key.startswith("features.")}


def read_recipe(recipe: str | Path) -> dict[str, Any]:
    """All dotted keys that a built-in recipe or a user's file sets for a new output directory."""
    name, changes = read_recipe_changes(recipe)
    return resolve_defaults(name, changes) | changes
