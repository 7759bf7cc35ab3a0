"""Replicas of the service on Ray Serve, each asking Ray for its planned peak."""

from pathlib import Path

from ray import serve
from starlette.applications import Starlette

import ebb
from speech_service.app import MAX_CONNECTIONS, Service
from speech_service.peak import planned_peak
from speech_service.voice import Voice

OUTSIDE_BYTES = 192 * 2**20  # Python, Ray's worker, eSpeak NG, and sound on its way out
SMALL_HEAP = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "131072"}  # see keep_heap_small


def application(voice: Path, seconds: float, replicas: int) -> serve.Application:
    """Each replica has room for a sentence of that many seconds, or for several shorter ones.

    Ray places replicas by their requests, and does not hold them to it. Ebb's limit does.
    """
    peak = planned_peak(voice, seconds)

    def start_replica() -> Starlette:
        runtime = ebb.Runtime(memory_limit=peak, threads=1, environment=True)
        return Service(runtime, Voice(runtime, voice)).app

    deployment = serve.deployment(
        serve.ingress(start_replica)(),
        name="speech",
        num_replicas=replicas,
        max_ongoing_requests=MAX_CONNECTIONS,  # to Ray, a WebSocket is one request
        ray_actor_options={
            "memory": peak + OUTSIDE_BYTES,
            "num_cpus": 1,
            "runtime_env": {"env_vars": SMALL_HEAP},
        },
    )
    return deployment.bind()
