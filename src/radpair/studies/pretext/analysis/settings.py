"""The settings that change a study's report, and none of its runs."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Annotated, Any

from pydantic import Field, field_validator

from radpair.core.errors import RadpairError
from radpair.core.settings import Section, build, flatten, keys_of
from radpair.studies.pretext.scenarios import usual_name

_ALL, _DEFAULT = "all", "general"


class StatisticsSettings(Section):
    against: str = _DEFAULT  # the scenario that each other one is compared with, or all
    resamples: Annotated[int, Field(ge=200, le=10_000)] = 1000
    negligible: Annotated[float, Field(ge=0, lt=1)] = 0.01  # a difference of a smaller magnitude is called so

    @field_validator("against")
    @classmethod
    def _known_scenario(cls, name: str) -> str:
        return _ALL if name.lower() == _ALL else usual_name(name)

    def check_reference(self, scenarios: Sequence[str]) -> None:
        if self.against not in (_ALL, _DEFAULT, *scenarios):
            raise RadpairError(
                f"The setting statistics.against is {self.against}, which is not in this study.\n"
                f"Use {', '.join(scenarios)} or {_ALL}."
            )

    def reference(self, scenarios: Sequence[str]) -> str | None:
        """With none, all pairs are compared."""
        return self.against if self.against in scenarios else None

    def family(self, scenarios: Sequence[str]) -> list[tuple[str, str]]:
        if reference := self.reference(scenarios):
            return [(name, reference) for name in scenarios if name != reference]
        return list(combinations(scenarios, 2))


class ReportSettings(Section):
    statistics: StatisticsSettings


def statistics_of(stored: Mapping[str, Any], changes: Mapping[str, Any]) -> StatisticsSettings:
    """Those in a study's stored settings, with changes."""
    for key in flatten(changes).keys() & flatten(stored).keys() - set(keys_of(ReportSettings)):
        raise RadpairError(f"A report cannot change {key}.\nGive that setting to radpair study.")
    chosen = build(ReportSettings, flatten(stored["statistics"], "statistics.") | flatten(changes)).statistics
    chosen.check_reference(stored["scenarios"])
    return chosen
