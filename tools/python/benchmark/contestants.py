"""The runtimes that take part."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from benchmark.process import BenchmarkError
from benchmark.results import EBB, ONNX_RUNTIME
from benchmark.workloads import Workload


@dataclass(frozen=True)
class Contestant:
    title: str
    module: str  # in runtimes/
    package: str = ""  # a peer's, as pip knows it
    backends: str = ""  # Ebb's

    def model(self, workload: Workload) -> Path | None:
        find = workload.paddle_model if self.module == "paddle" else workload.model
        return find() if find else None

    def version(self) -> str:
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            advice = "run tools/setup.sh peers, or leave it out of --peers"
            raise BenchmarkError(f"{self.title} is not installed: {advice}") from None


PEERS = {
    "onnxruntime": Contestant(ONNX_RUNTIME, "onnxruntime", "onnxruntime"),
    "openvino": Contestant("OpenVINO", "openvino", "openvino"),
    "paddle": Contestant("Paddle", "paddle", "paddlepaddle"),
}


def ebb_on(backends: str = "") -> Contestant:
    return Contestant(f"{EBB} on {backends}" if backends else EBB, "ebb", backends=backends)
