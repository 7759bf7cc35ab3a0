"""Runs replicas on a Ray of their own, with no dashboard and no statistics, until Ctrl-C."""

import argparse
import os
import signal
import tempfile
import threading
from contextlib import suppress
from pathlib import Path


def keep_ray_local(home: Path) -> None:
    """Ray reads these when it is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too: listen on 127.0.0.1
    # Without this file it asks the clouds' metadata servers where it is, statistics or not.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ["HOME"] = str(home)


def run(voice: Path, seconds: float, replicas: int, port: int) -> None:
    import ray
    from ray import serve

    from speech_service.on_ray import application

    speech = application(voice, seconds, replicas)
    ray.init("local", num_cpus=replicas, object_store_memory=100 * 2**20, include_dashboard=False)
    try:
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(speech)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without
        reserved = ray.cluster_resources()["memory"] - ray.available_resources()["memory"]
        print(f"{replicas} replicas on port {port} reserve {reserved / 2**20:.0f} MiB", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
    finally:
        serve.shutdown()
        ray.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m speech_service.try_ray", description=__doc__)
    parser.add_argument("voice", type=Path)
    parser.add_argument("seconds", type=float, help="how long the longest sentence takes to say")
    parser.add_argument("--replicas", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        keep_ray_local(Path(home))
        run(options.voice.absolute(), options.seconds, options.replicas, options.port)


if __name__ == "__main__":
    main()
