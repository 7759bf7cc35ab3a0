"""The speech service's recipe for Ray Serve, on a Ray of its own."""

import math
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import soak_service
from models.cache import CACHE_DIR
from models.exports import digest
from models.files import fetch
from processes import status_mib
from soak_service import MIB, ask, keep_asking, sentence
from support import BUILD_DIR, ROOT

pytestmark = pytest.mark.slow

# Each replica has one port that listens on every interface, whatever Ray is told. So the trial
# has a network of its own, with only loopback, and its own processes, which all end with it.
NAMESPACES = "unshare --user --map-root-user --net --pid --mount-proc --kill-child"
ISOLATED = [*NAMESPACES.split(), "sh", "-c", 'ip link set lo up && "$@"', "-"]


def ray_python():
    pins = ROOT / "requirements/ray.txt"
    prefix = CACHE_DIR / f"ray-{digest(sys.version, pins.read_bytes())}"
    if not (prefix / "READY").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", prefix], check=True)
        install = "install --quiet --disable-pip-version-check --only-binary :all: --requirement"
        subprocess.run([prefix / "bin/pip", *install.split(), pins], check=True)
        (prefix / "READY").touch()
    return prefix / "bin/python"


def replica_pids():
    pids = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # it has ended
            if path.read_bytes().startswith(b"ray::ServeReplica"):
                pids.append(int(path.parent.name))
    return pids


def trial(python, voice):
    """Runs inside the namespaces."""
    options = {"env": soak_service.environment(BUILD_DIR), "text": True}
    planned = subprocess.check_output([python, "-m", "speech_service.peak", voice, "24"], **options)
    command = [python, "-m", "speech_service.try_ray", voice, "24", "--replicas", "2"]
    ray = subprocess.Popen(command, stdout=subprocess.PIPE, **options)
    found = next(filter(None, (re.search(r"reserve (\d+) MiB", line) for line in ray.stdout)))
    request_mib = int(found[1]) / 2

    endpoint = soak_service.Endpoint(8000)
    limit = endpoint.metrics()["ebb_memory_limit_bytes"]
    assert f"{math.ceil(limit / MIB)}M" == planned.strip()
    assert request_mib == pytest.approx(limit / MIB + 192, abs=1)

    with ThreadPoolExecutor(8) as pool:
        until = time.monotonic() + 30
        clients = pool.map(lambda seed: keep_asking(endpoint, seed, until), range(8))
        results = [result for client in clients for result in client]
    assert [result for result in results if isinstance(result, str)] == []
    with endpoint.connect() as socket:
        socket.recv()
        assert ask(socket, sentence(300))[1]["limit_bytes"] == limit
        assert ask(socket, "Hi.")[1]["type"] == "done"

    time.sleep(soak_service.EBB_SECONDS)
    sizes = [(status_mib("VmHWM", pid), status_mib("VmRSS", pid)) for pid in replica_pids()]
    print(f"{len(results)} requests; limit {planned.strip()}; request {request_mib} MiB; {sizes}")
    assert len(sizes) == 2
    for peak, idle in sizes:
        assert peak <= request_mib
        assert idle + 20 < peak  # both gave back most of the 30 MiB that the limit leaves for work

    ray.send_signal(signal.SIGINT)
    ray.communicate(timeout=120)
    assert (ray.returncode, replica_pids()) == (0, [])


def test_replicas_reserve_their_planned_peak_and_stay_inside_it():
    if sys.version_info < (3, 11):
        pytest.skip("requirements/ray.txt is for Python 3.11 and later")
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("it needs user namespaces, and iproute2")
    subprocess.run(
        [*ISOLATED, sys.executable, __file__, ray_python(), fetch("piper")],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tools/python")},
        check=True,
        timeout=900,
    )


if __name__ == "__main__":
    trial(*sys.argv[1:])
