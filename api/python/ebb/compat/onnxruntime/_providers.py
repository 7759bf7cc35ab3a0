"""Execution providers as backends."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import ebb
from ebb._runtime import Source
from ebb.compat._shared import Options, ignore, offers_gpu, warn_once

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]
Chosen: TypeAlias = dict[str, dict[str, str]]
"""Providers in order of preference, each with its options."""

# An arena grows by the page, and a run's copies are in order with its work.
_ALWAYS_MET = {"arena_extend_strategy", "do_copy_in_default_stream"}
_TRUE = ("1", "True", "true")
_NO_LIMIT = 2**63  # and above: ONNX Runtime's default is the largest size_t


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if offers_gpu() else [CPU]


def read(providers: Providers | None, options: Sequence[Mapping[str, Any]] | None) -> Chosen:
    """Options come in a list of their own, or each in a pair with its provider's name."""
    providers = [providers] if isinstance(providers, str) else providers
    if options and (isinstance(options, Mapping) or len(options) != len(providers or ())):
        warn_once("provider_options is ignored: it must be a list with an entry for each provider")
        options = None
    providers = providers or get_available_providers()
    chosen: Chosen = {}
    for position, provider in enumerate(providers):
        name, own = (provider, {}) if isinstance(provider, str) else provider
        own = (options[position] if options else own) or {}
        if name in (CPU, CUDA):
            chosen.setdefault(name, {key: str(value) for key, value in own.items()})
        else:
            ignore(name)
    chosen.setdefault(CPU, {})
    return chosen


def _for_cuda(options: Options, own: Mapping[str, str]) -> Options:
    options = replace(options, gpu=True, settings=dict(options.settings))
    for key, value in own.items():
        if key == "device_id":
            options.card = int(value)
        elif key == "gpu_mem_limit":
            options.settings["model.memory_limit"] = value if int(value) < _NO_LIMIT else None
        elif key == "use_tf32":
            options.settings["runtime.precision"] = "tf32" if value in _TRUE else "fp32"
        elif key == "enable_cuda_graph":
            options.settings["runtime.replay"] = value in _TRUE
        elif key not in _ALWAYS_MET and (key, value) != ("cudnn_conv_algo_search", "HEURISTIC"):
            ignore(f"{CUDA}'s option '{key}'")
    return options


def load(source: Source, options: Options, chosen: Chosen) -> tuple[ebb.Model, Chosen]:
    """The model, and the providers that it got. As in ONNX Runtime, they are only preferences."""
    if next(iter(chosen)) == CUDA:
        try:
            return _for_cuda(options, chosen[CUDA]).load(source), chosen
        except ebb.UnavailableError as error:
            warn_once(f"{CUDA} is unavailable, so the CPU runs the model: {error}")
    for key in chosen[CPU].keys() - _ALWAYS_MET:
        ignore(f"{CPU}'s option '{key}'")
    return replace(options, gpu=False).load(source), {CPU: chosen[CPU]}
