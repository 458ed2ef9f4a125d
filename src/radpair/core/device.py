"""Where the arithmetic runs, in which precision, on how many threads."""

import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

import torch

from radpair.core.cuda import check_cuda
from radpair.core.settings import Count, Section
from radpair.core.team import processes_here
from radpair.core.threads import map_ahead, usable_cores


class ComputeSettings(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    threads: Count | None = None  # torch's choice: one per core


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: Literal["bf16", "fp32"]
    threads: int

    @classmethod
    def choose(cls, settings: ComputeSettings) -> Compute:
        # Unlike is_available(), device_count() asks NVML, so it includes GPUs whose driver is too old.
        on_gpu = settings.device == "cuda" or (settings.device == "auto" and torch.cuda.device_count() > 0)
        if on_gpu:
            check_cuda()
        device = torch.device("cuda" if on_gpu else "cpu")
        bf16 = _has_bf16(device) if settings.precision == "auto" else settings.precision == "bf16"
        threads = usable_cores() if processes_here() else torch.get_num_threads()  # torchrun makes that 1
        return cls(device, "bf16" if bf16 else "fp32", settings.threads or threads)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    @property
    def hardware(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    def cast_once(self, model: torch.nn.Module) -> None:
        """For a model that only predicts. Autocast would round its dense layers again at every call."""
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.to(self.dtype)

    @contextmanager
    def fixed_threads(self) -> Iterator[None]:
        """The order of a sum depends on the thread count, so a run must keep the one it was planned with."""
        before = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def infer[Item, Result](
        self, work: Callable[[Item], Result], batches: Iterable[Item]
    ) -> Iterator[Result]:
        """Each thread takes whole batches: none waits for another, and their number changes no sum."""

        def alone(batch: Item) -> Result:
            torch.set_num_threads(1)
            with torch.inference_mode():
                return work(batch)

        with replace(self, threads=1).fixed_threads():
            yield from map_ahead(alone, batches, self.threads if self.device.type == "cpu" else 1)

    def wait(self) -> None:
        """Return when the device has done all that was queued. For timing."""
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)


def _has_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only real instructions count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
