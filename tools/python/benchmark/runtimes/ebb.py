"""Ebb through its Python package, so that it is called and measured just as its peers are."""

import ebb
from benchmark.runtimes import Run, Setup


def load(setup: Setup) -> Run:
    return ebb.Runtime(setup.settings, threads=setup.threads).load(setup.model).run
