"""Decides which column of a table plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from radpair.core.errors import RadpairError, did_you_mean

NO_PATIENT = "none"
LABEL_LISTS = {"labels", "label", "findinglabels", "cuis", "concepts"}  # if no column holds 0 and 1

# A column named after the role itself wins. Two of its other usual names are ambiguous.
_USUAL_NAMES = {
    "image": ("image_path", "image_file", "image_name", "img", "img_path", "path", "file", "file_name",
              "file_path", "dicom", "dicom_path", "dicom_file"),
    "text": ("report", "report_text", "caption", "note", "notes", "findings", "impression"),
    "patient": ("patient_id", "subject_id", "subject", "mrn"),
    "id": ("pair_id", "sample_id"),
    "split": (),
}  # fmt: skip
_ROLES = (*_USUAL_NAMES, "labels", "ignore")


def plain(name: str) -> str:
    """A name without its letter case, spaces and separators, for comparing. 518.1 is not 51.81."""
    return re.sub(r"[\s_]+|(?<!\d)[.-]|[.-](?!\d)", "", name.casefold())


@dataclass(frozen=True)
class Columns:
    """The user's choices, as role -> column name. `ignore` lists names with commas."""

    chosen: Mapping[str, str]
    preferred: Mapping[str, str] = field(default_factory=dict)  # used only where the table has them

    def __post_init__(self) -> None:
        for role in self.chosen:
            if role not in _ROLES:
                raise RadpairError(f'--column has no role "{role}". The roles are {", ".join(_ROLES)}.')

    @property
    def no_patient(self) -> bool:
        return plain(self.chosen.get("patient", "")) == NO_PATIENT

    @property
    def ignored(self) -> list[str]:
        return [name for name in self.chosen.get("ignore", "").split(",") if name.strip()]

    def count_known(self, cells: Sequence[str]) -> int:
        usual = (name for role, names in _USUAL_NAMES.items() for name in (role, *names))
        return len(
            {plain(name) for name in (*usual, *self.chosen.values(), *self.preferred.values())}
            & set(map(plain, cells))
        )

    def assign(
        self, path: Path, header: Sequence[str], external: bool, required: Sequence[str]
    ) -> tuple[dict[str, str], list[str]]:
        """Each role's column, and the columns left over.

        An external set is never split and may be laid out differently, so a choice applies to it
        only where it has that column.
        """
        names = _by_plain_name(path, header)
        listing = f"Its columns are: {', '.join(header)}."

        def find(name: str) -> str | None:
            if plain(name) not in names and not external:
                raise RadpairError(f'{path} has no column "{name}". {did_you_mean(name, header)}\n{listing}')
            return names.get(plain(name))

        wanted = {role: name for role, name in self.chosen.items() if role != "ignore"}
        ignored = set(map(find, self.ignored))
        if self.no_patient:
            del wanted["patient"]
        roles = {role: column for role, name in wanted.items() if (column := find(name))}
        for role, name in self.preferred.items():
            if names.get(plain(name)) not in {None, *roles.values(), *ignored}:
                roles.setdefault(role, names[plain(name)])
        for role in _USUAL_NAMES:
            if role not in roles and not (role == "patient" and self.no_patient and not external):
                free = {k: name for k, name in names.items() if name not in {*roles.values(), *ignored}}
                roles |= _recognise(path, role, free, external)

        for role in required:
            if role not in roles:
                raise RadpairError(f"{path} has no {role} column. {listing}\n{_remedy(role, external)}")
        return roles, [name for name in header if name not in {*roles.values(), *ignored}]


def _by_plain_name(path: Path, header: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name in header:
        if plain(name) in names:
            raise RadpairError(f'{path} has two columns named "{name}". Rename or remove one.')
        names[plain(name)] = name
    return names


def _recognise(path: Path, role: str, free: Mapping[str, str], external: bool) -> dict[str, str]:
    if role in free:
        return {role: free[role]}
    found = [free[plain(name)] for name in _USUAL_NAMES[role] if plain(name) in free]
    if len(found) > 1:
        raise RadpairError(
            f'{path}: both "{found[0]}" and "{found[1]}" could be the {role} column.\n'
            f"{_remedy(role, external)}"
        )
    return {role: found[0]} if found else {}


def _remedy(role: str, external: bool) -> str:
    # A choice must fit a study's own table, so it cannot serve an external set alone.
    return f'Rename the right one to "{role}".' if external else f"Name it with --column {role}=NAME."
