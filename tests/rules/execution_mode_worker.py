"""Runs the matrix for benchmarks/forms_old_torch.py, in a Python that has another torch and no trt_codemod.

It reads `{name: [before, after, modes]}` as JSON, and appends a line of outcomes for each to the file that it is given.
"""

import json
import sys

import torch
from execution_modes import run_execution_modes
from model_loading import load_module

if __name__ == "__main__":
    torch.set_num_threads(1)
    for name, (before, after, modes) in json.load(sys.stdin).items():
        try:
            load_module(before).inputs()
        except (AttributeError, ImportError):  # the model itself needs a newer torch
            outcomes_by_mode = {}
        else:
            outcomes_by_mode = run_execution_modes(before, after, modes)
        with open(sys.argv[1], "a") as results:
            print(json.dumps([name, outcomes_by_mode]), file=results)
