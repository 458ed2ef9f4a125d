"""What a result was computed with."""

import platform
from importlib.metadata import version
from typing import Any

from radpair.core.device import Compute

_PACKAGES = ("radpair", "torch", "timm", "transformers", "numpy", "pillow")


def describe_machine(compute: Compute, hardware: str = "") -> dict[str, Any]:
    """`hardware` stands in for a machine that is not this one."""
    return {
        "device": compute.device.type,
        "hardware": hardware or compute.hardware,
        "threads": compute.threads,
        "precision": compute.precision,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
    }
