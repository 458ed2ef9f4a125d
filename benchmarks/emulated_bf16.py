#!/usr/bin/env python3
"""Trains two scenarios of long_training.toml in bf16 on a CPU that lacks it, for their AUCs.

All goes as in a real bf16 study, except that the features are the machine's own, and that a matrix product
widens its rounded inputs to fp32 and rounds the result. So does the hardware, but for the order of its sums.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from radpair.components.catalogue import Catalogue
from radpair.reporting.study.writing import withdraw_report, write_report
from radpair.studies.pretext.study import Reporter, Study

RECIPE = Path(__file__).with_name("long_training.toml")
SETTINGS = {"scenarios": ["mlm", "general"], "controls": [], "threads": 1, "workers": 1}
PRODUCTS = {torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default}


class WidenedProducts(TorchDispatchMode):
    """torch's own emulation takes ten times as long."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation in PRODUCTS and arguments[0].dtype == torch.bfloat16:
            return operation(*(matrix.float() for matrix in arguments), **options or {}).bfloat16()
        return operation(*arguments, **options or {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    given, reporter = parser.parse_args(), Reporter(write_report, withdraw_report)
    study = Study(given.data, [], {}, given.out, RECIPE, SETTINGS, Catalogue(), reporter, on_slurm=False)
    study.compute = replace(study.compute, precision="bf16")
    with WidenedProducts():
        print(study.run().summary.query("label == 'average'").to_string())


if __name__ == "__main__":
    main()
