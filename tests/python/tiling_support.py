"""Runs one request whole and under limits, through the command."""

from pathlib import Path

import numpy as np

from models.requests import input_flags
from support import assert_matches, ebb, ebb_json, model_file

WHOLE = ("--disable-pass", "tile")


def limit(size):
    return ("--memory-limit", size)


class Request:
    def __init__(self, model, inputs, folder, *flags):
        self.folder = Path(folder)
        self.arguments = [model_file(model, folder), *input_flags(inputs, folder), *flags]

    def plan(self, *flags):
        return ebb_json("plan", *self.arguments, *flags)

    def run(self, *flags):
        """Its outputs and its report."""
        report = ebb_json("run", *self.arguments, "-o", self.folder, *flags)
        assert report["bytes_at_exit"] == 0
        count = len(report["outputs"])
        return [np.load(self.folder / f"output_{i}.npy") for i in range(count)], report

    def text(self, command, *flags):
        return ebb(command, *self.arguments, *flags).stdout

    def refusal(self, *flags, code=4):
        done = ebb("run", *self.arguments, *flags)
        assert done.returncode == code, done.stderr
        return done.stderr

    def assert_fits(self, size, expected):
        """Returns the report."""
        outputs, report = self.run(*limit(size))
        assert_matches(outputs, expected, relative=1e-5, absolute=1e-30)
        return report


def tiled_ops(plan):
    return {step["op"] for step in plan["steps"] if "region" in step}
