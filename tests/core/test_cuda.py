"""On simulated GPUs. The error texts are those in torch's libc10_cuda."""

import pytest
import torch

from radpair import RadpairError
from radpair.core.device import Compute, ComputeSettings

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def simulate_gpus(monkeypatch):
    def simulate(capabilities, architectures=CUDA_13, driver_version=None):
        def initialize():
            if driver_version:
                raise RuntimeError(
                    f"The NVIDIA driver on your system is too old (found version {driver_version}). Please"
                )

        monkeypatch.setattr("torch.version.cuda", "13.2")
        for name, function in {
            "init": initialize,
            "is_available": lambda: bool(capabilities) and not driver_version,
            "device_count": lambda: len(capabilities),
            "get_arch_list": lambda: architectures,
            "get_device_capability": capabilities.__getitem__,
            "get_device_name": lambda _: "Tesla",
        }.items():
            monkeypatch.setattr(torch.cuda, name, function)

    return simulate


def choose_device(device="auto"):
    return Compute.choose(ComputeSettings(device=device, precision="fp32")).device.type


@pytest.mark.parametrize(
    ("capabilities", "architectures", "message"),
    [
        ([(7, 0)], CUDA_13, r"capability 7\.0.*\n.*torch==[\d.]+\+cu126 torchvision==[\d.]+\+cu126 .*/cu126"),
        ([(8, 0), (6, 0)], CUDA_13, r"GPU 1.*\n.*/cu126\n.*CUDA_VISIBLE_DEVICES"),
        ([(7, 0)], ["sm_75", "compute_75"], "/cu126"),
        ([(12, 0)], ["sm_70", "sm_90"], "/cu130"),
        ([(10, 3)], ["sm_100a"], "/cu130"),
        ([(3, 7)], CUDA_13, "Look for a build"),
    ],
)
def test_gpu_without_kernels_names_a_build(simulate_gpus, capabilities, architectures, message):
    simulate_gpus(capabilities, architectures)
    with pytest.raises(RadpairError, match=message):
        choose_device()
    assert choose_device("cpu") == "cpu"


@pytest.mark.parametrize(
    ("capability", "architectures"),
    [((8, 9), CUDA_13), ((12, 1), CUDA_13), ((12, 0), ["sm_90", "compute_90"]), ((10, 3), ["sm_100f"])],
)
def test_compatible_binary_or_ptx_is_accepted(simulate_gpus, capability, architectures):
    simulate_gpus([capability], architectures)
    assert choose_device() == "cuda"


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("driver_version", "message"),
    [(12020, r"CUDA 12\.2.*\n.*580.*/cu126"), (11080, r"CUDA 11\.8.*\n.*525.*/cu126")],
)
def test_old_driver_names_a_build(simulate_gpus, device, driver_version, message):
    simulate_gpus([(8, 0)], driver_version=driver_version)
    with pytest.raises(RadpairError, match=message):
        choose_device(device)
    assert choose_device("cpu") == "cpu"


def test_old_driver_without_a_visible_gpu_uses_the_cpu(simulate_gpus):
    simulate_gpus([], driver_version=12020)
    assert choose_device() == "cpu"


def test_build_table_matches_torch():
    from radpair.core.cuda import BUILD_ARCHITECTURES

    for build, architectures in BUILD_ARCHITECTURES.items():
        expected = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{build[2:4]}.{build[4:]}"]["x86_64"]
        assert set(architectures) == {f"sm_{number}" for number in expected}
