"""Settings: typed sections, filled from TOML and `--set`."""

import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from radpair.core.errors import RadpairError, did_you_mean

Fraction = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0)]
# A list of text. One word needs no brackets.
Words = Annotated[
    Sequence[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]

# Marks a setting that is newer than a release. Its default must give that release's results, and is left out
# of a run's identity, so that the runs stored without it stay valid.
ADDED = "added after a release"


class Section(BaseModel):
    """A group of settings. Each sits beside the component that it configures."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RadpairError(f"{path} is not valid TOML: {error}.\nCorrect it and save it as UTF-8.") from error


def build[S: Section](section: type[S], values: Mapping[str, Any]) -> S:
    """Check dotted keys and their values, and make the settings."""
    known = list(keys_of(section))
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key not in known:
            raise RadpairError(f'There is no setting "{key}". {did_you_mean(key, known)}')
        *parents, name = key.split(".")
        table = nested
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = value
    try:
        return section.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        given = "" if isinstance(problem["input"], dict) else f" = {problem['input']!r}"
        cause = problem["msg"].removeprefix("Value error, ")
        raise RadpairError(f"The setting {key}{given} is not valid. {cause.rstrip('.')}.") from error


def find_changed_settings(section: Section, stored_values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON values, by name, that equal neither their default nor the one in `stored_values`."""
    defaults = type(section)().model_dump(mode="json")
    values = section.model_dump(mode="json")
    return {
        name: value
        for name, value in values.items()
        if value not in (defaults[name], stored_values.get(name, defaults[name]))
    }


def reject_setting(key: str, value: object, subject: str, remedy: str) -> NoReturn:
    """Raise `RadpairError` for a setting that `subject`, such as a data set, would ignore."""
    raise RadpairError(f"The setting {key} = {value!r} does not apply to {subject}.\n{remedy}")


def list_added_defaults(section: BaseModel, prefix: str = "") -> Iterator[str]:
    """Yield the dotted keys of the settings that are marked `ADDED` and have their default value."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if ADDED in field.metadata and value == field.default:
            yield prefix + name
        for key, part in flatten({name: value}, prefix).items():
            if isinstance(part, BaseModel):
                yield from list_added_defaults(part, f"{key}.")


def drop_keys(values: Mapping[str, Any], keys: Collection[str], prefix: str = "") -> dict[str, Any]:
    """Return nested tables without the dotted `keys`."""
    return {
        name: drop_keys(value, keys, f"{prefix}{name}.") if isinstance(value, Mapping) else value
        for name, value in values.items()
        if prefix + name not in keys
    }


def keys_of(section: type[Section]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from (f"{name}.{key}" for key in keys_of(field.annotation))
        else:
            yield name


def field_of(section: Any, key: str) -> FieldInfo | None:
    name, dot, rest = key.partition(".")
    field = getattr(section, "model_fields", {}).get(name)
    return field_of(field.annotation, rest) if field and dot else field


def is_for_list(field: FieldInfo) -> bool:
    def lists(kind: Any) -> bool:
        return (get_origin(kind) or kind) in (list, tuple, Sequence) or any(map(lists, get_args(kind)))

    return lists(field.annotation)
