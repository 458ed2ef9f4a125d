import pytest

from radpair.core.device import Compute, ComputeSettings
from radpair.core.settings import build
from radpair.metrics.captions.settings import MetricSettings
from radpair.metrics.captions.suite import measure


@pytest.fixture
def measured():
    def measured(systems, true, settings, images=None, precision="fp32", threads=2):
        compute = Compute.choose(ComputeSettings(device="cpu", precision=precision, threads=threads))
        return measure(systems, true, images, build(MetricSettings, settings), lambda: compute)

    return measured
