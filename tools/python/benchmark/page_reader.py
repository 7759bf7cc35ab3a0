"""A user's program: it has RapidOCR read pages of differing size, and knows of no runtime.

    page_reader.py rapidocr|rapidocr_onnxruntime|rapidocr_paddle COUNT

The last line that it prints is a report in JSON.
"""

import importlib
import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

MOST_MIB = 8192  # it stops early past this, rather than exhaust the machine
WORDS = (
    "account balance carried delivery eleven freight goods harbour invoice journal kilogram ledger "
    "monday number order parcel quarter receipt summary total unpaid voyage weight 1987 2024 365"
)


def page(number: int) -> tuple[NDArray[np.uint8], list[str]]:
    """An image of 480 to 1,280 pixels a side, and the three to six lines that are printed on it."""
    chance = random.Random(number)
    width, height = chance.randint(480, 1280), chance.randint(480, 1280)
    image = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(width // 24)
    lines = [
        " ".join(chance.sample(WORDS.split(), chance.randint(1, 4)))
        for _ in range(chance.randint(3, 6))
    ]
    for row, line in enumerate(lines):
        corner = 20, height * (row + 0.2) / len(lines)
        ImageDraw.Draw(image).text(corner, line, fill="black", font=font)
    return np.asarray(image), lines


def status_mib(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(f"\n{field}:")[2].split()[0]) / 1024


def texts(result: Any) -> list[str]:
    if isinstance(result, tuple):  # from RapidOCR 1
        return [text for _, text, _ in result[0] or ()]
    return list(result.txts or ())


def main(package: str, count: int) -> None:
    engine = importlib.import_module(package).RapidOCR()
    report: dict[str, Any] = {"loaded_mib": status_mib("VmRSS"), "pages": []}
    for number in range(count):
        image, printed = page(number)
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
        start = time.process_time()
        read = texts(engine(image))
        cpu_seconds = time.process_time() - start
        memory = {"peak_mib": status_mib("VmHWM"), "after_mib": status_mib("VmRSS")}
        report["pages"].append({"printed": printed, "read": read, "cpu": cpu_seconds, **memory})
        if memory["after_mib"] > MOST_MIB:
            break
    if ebb := sys.modules.get("ebb"):
        runtime = ebb.default_runtime()
        report["ledger_peak_mib"] = runtime.memory().peak_bytes / 2**20
        report["models"] = sum(account.kind == "model" for account in runtime.accounts())
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
