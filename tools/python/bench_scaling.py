"""Shows how a load and a first run grow with the graph, in a Markdown table."""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path

from models.forms import FORMS, make

COMMAND = Path(__file__).resolve().parents[2] / "build" / "bin" / "ebb"
FLAGS = ("--json", "--threads", "1")


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return done


def instructions(command: Path, model: Path, *flags: str) -> int:
    """Those that the command takes to load a model and run it once, whatever the machine's load."""
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    summary = run(*counter, command, "run", model, *FLAGS, *flags).stderr
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", summary)[0].replace(",", ""))


def measure(model: Path, backends: str, count: bool) -> dict[str, float]:
    flags = ("--backends", backends)
    bench = [str(COMMAND), "bench", str(model), "--runs", "1", "--warmup", "0", *FLAGS, *flags]
    reports = [json.loads(run(*bench).stdout) for _ in range(1 if count else 3)]
    peak = {"Peak, MiB": reports[0]["peak_bytes"] / 2**20}
    if count:
        return {"Instructions, millions": instructions(COMMAND, model, *flags) / 1e6} | peak
    keys = {"Load, ms": "load_ms", "First run, ms": "first_ms"}
    return {title: min(report[key] for report in reports) for title, key in keys.items()} | peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", metavar="FORM", help=", ".join(FORMS))
    parser.add_argument("--nodes", type=int, default=50_000, help="compared with a tenth as many")
    parser.add_argument("--backends", default="ref")
    parser.add_argument("--instructions", action="store_true", help="count them, and time nothing")
    options = parser.parse_args()
    if unknown := set(options.forms) - set(FORMS):
        parser.error(f"no such form: {', '.join(sorted(unknown))}")
    for row, name in enumerate(options.forms or FORMS):
        with tempfile.TemporaryDirectory() as folder:
            model, sizes = Path(folder, "model.onnx"), []
            for nodes in (options.nodes // 10, options.nodes):
                model.write_bytes(make(name, nodes).SerializeToString())
                sizes.append(measure(model, options.backends, options.instructions))
        small, large = sizes
        if row == 0:
            print("| Form |", *(f"{title} | Growth |" for title in large))
            print("|---" * (1 + 2 * len(large)) + "|")
        cells = (f"{large[key]:,.0f} | {large[key] / small[key]:.1f} |" for key in large)
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
