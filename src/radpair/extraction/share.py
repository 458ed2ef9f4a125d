"""One of several equal parts of the extraction, for jobs that work side by side."""

from typing import NamedTuple


class Share(NamedTuple):
    number: int
    of: int

    @property
    def name(self) -> str:
        return f"{self.number + 1}-of-{self.of}"


WHOLE = Share(0, 1)
