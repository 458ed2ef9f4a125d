"""Settings of how runs are done. None of them is part of a run's identity."""

from typing import Annotated

from pydantic import Field

from radpair.core.device import ComputeSettings


class RunSettings(ComputeSettings):
    checkpoint_minutes: Annotated[float, Field(gt=0, exclude=True)] = 10.0
