"""Checks that the installed torch can use the visible GPUs, and names a build that can."""

import os
import re
import warnings
from importlib.metadata import version

import torch

from radpair.core.errors import Fatal, first_line

# The compute capabilities that PyTorch's x86-64 wheels have kernels for.
BUILD_ARCHITECTURES = {
    "cu126": ("sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"),
    "cu130": ("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"),
}

_CPU_REMEDY = "To run on the CPU, use --set device=cpu."


def check_cuda() -> None:
    """Raise `Fatal` unless CUDA initializes and torch has kernels for every visible GPU."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch only warns about missing kernels
            torch.cuda.init()
    except (RuntimeError, AssertionError) as error:  # a CPU-only build raises the latter
        raise Fatal(_describe_initialization_error(error)) from error
    if torch.version.cuda is None:  # ROCm has other architectures
        return
    architectures = torch.cuda.get_arch_list()
    for index in range(torch.cuda.device_count()):
        capability = torch.cuda.get_device_capability(index)
        if not any(_is_compatible(architecture, capability) for architecture in architectures):
            raise Fatal(_describe_missing_kernels(index, capability))


def _is_compatible(architecture: str, capability: tuple[int, int]) -> bool:
    """A binary (sm_) runs on later minor versions of its major version, and PTX (compute_) on any later GPU.

    The suffix "a" restricts either to its exact version, and "f" to its major version.
    """
    kind, _, number = architecture.partition("_")
    target = divmod(int(number.rstrip("af")), 10)
    if number.endswith("a"):
        return capability == target
    is_portable = kind == "compute" and not number.endswith("f")
    return capability >= target and (is_portable or capability[0] == target[0])


def _describe_missing_kernels(index: int, capability: tuple[int, int]) -> str:
    builds = [
        build
        for build, architectures in BUILD_ARCHITECTURES.items()
        if any(_is_compatible(architecture, capability) for architecture in architectures)
    ]
    remedy = (
        f"Install the {builds[-1]} build: {_format_install_command(builds[-1])}"
        if builds
        else "Look for a build that supports it at https://pytorch.org/get-started/locally/"
    )
    selector = "slurm.gpu_type" if "SLURM_JOB_ID" in os.environ else "CUDA_VISIBLE_DEVICES"
    return (
        f"torch {torch.__version__} has no kernels for GPU {index}, {torch.cuda.get_device_name(index)} "
        f"(compute capability {capability[0]}.{capability[1]}).\n"
        f"{remedy}\nOr select other GPUs with {selector}. {_CPU_REMEDY}"
    )


def _describe_initialization_error(error: Exception) -> str:
    match = re.search(r"too old \(found version (\d+)\)", str(error))
    if not match:
        return (
            f"torch {torch.__version__} cannot use a GPU: {first_line(error)}.\n"
            f"Check the driver with nvidia-smi, and that torch is a CUDA build. {_CPU_REMEDY}"
        )
    major, minor = divmod(int(match[1]) // 10, 100)  # 12020 is CUDA 12.2
    # A build runs on any driver of its CUDA major version.
    remedies = {
        12: "Update the driver to 580 or later or, for a GPU before Blackwell, install the cu126 build",
        13: "Update the driver, or install the cu130 build",
    }
    remedy = remedies.get(major, "Update the driver to 525 or later, and install the cu126 build")
    return (
        f"The NVIDIA driver supports CUDA {major}.{minor}, which is too old for torch {torch.__version__}.\n"
        f"{remedy}: {_format_install_command('cu130' if major == 13 else 'cu126')}\n{_CPU_REMEDY}"
    )


def _format_install_command(build: str) -> str:
    """Without the +`build` suffix, pip would consider the installed versions sufficient."""
    pins = [f"{name}=={version(name).partition('+')[0]}+{build}" for name in ("torch", "torchvision")]
    return f"pip install {' '.join(pins)} --index-url https://download.pytorch.org/whl/{build}"
