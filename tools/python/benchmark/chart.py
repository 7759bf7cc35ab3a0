"""The README's chart: each runtime's speed on each workload, as a multiple of a baseline's."""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from benchmark.goals import threads_phrase
from benchmark.ratios import latency_ms
from benchmark.results import EBB, MODE_TITLES, MODES, ONNX_RUNTIME, Results, Series
from benchmark.tables import figure

WIDTH, MARGIN, LABELS_WIDTH, NOTE_WIDTH = 840, 20, 116, 62
TOP, BAR, BAR_STEP, GROUP_GAP = 108, 11, 13, 13
PANEL_WIDTH = (WIDTH - 2 * MARGIN - LABELS_WIDTH) // len(MODES)
COLOURS = {EBB: "#1f7ae0", ONNX_RUNTIME: "#8f99a5", "OpenVINO": "#e09b3d", "Paddle": "#b07cc6"}
# It has a background of its own, since the page's theme need not be the one that an image is told.
STYLE = """
text { font: 12px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.page { fill: #ffffff } .rule { stroke: #d8dee4 } .note { fill: #59636e; font-size: 10.5px }
.title { font-size: 15px } .title, .strong { font-weight: 600 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .rule { stroke: #343b44 } .note { fill: #9ea7b3 }
}
"""


def add(parent: Element, tag: str, text: str = "", kind: str = "", **values: float | str) -> None:
    attributes = {
        name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 1):g}"
        for name, value in values.items()
    }
    SubElement(parent, tag, attributes | ({"class": kind} if kind else {})).text = text


class Chart:
    """On the most threads that were measured. Ebb's other backend orders are left out."""

    def __init__(self, results: Results) -> None:
        self.results, self.threads = results, max(results.thread_counts())
        self.runtimes = [name for name in COLOURS if name in results.runtimes()]
        self.baseline = ONNX_RUNTIME if ONNX_RUNTIME in self.runtimes else EBB
        self.tops: dict[str, float] = {}
        self.bottom = TOP
        for workload in results.workloads():
            self.tops[workload] = self.bottom
            self.bottom += BAR_STEP * len(self.bars(workload, MODES[0])) + GROUP_GAP
        shown = (x for name in self.tops for mode in MODES for x in self.bars(name, mode))
        self.fastest = max(map(self.speed, shown))

    def bars(self, workload: str, mode: str) -> list[Series]:
        row = self.results.select(workload=workload, mode=mode, threads=self.threads)
        return [one for name in self.runtimes for one in row if one.runtime == name]

    def speed(self, one: Series) -> float:
        baseline = self.results.beside(one, runtime=self.baseline) or one
        return latency_ms(self.results, baseline) / latency_ms(self.results, one)

    def draw_heading(self, svg: Element) -> None:
        title = f"Speed, as a multiple of {self.baseline}'s (longer is faster)"
        add(svg, "title", title)
        add(svg, "rect", kind="page", width="100%", height="100%", rx=8)
        add(svg, "text", title, "title", x=MARGIN, y=30)
        setting = f"float32, {threads_phrase(self.threads)}, {self.results.processor}"
        add(svg, "text", setting, "note", x=MARGIN, y=47)
        left = MARGIN
        for name in self.runtimes:
            label = f"{name} {self.results.versions.get(name, '')}".strip()
            add(svg, "rect", x=left, y=59, width=BAR, height=BAR, rx=2, fill=COLOURS[name])
            add(svg, "text", label, x=left + 16, y=69)
            left += 38 + 7 * len(label)
        for workload, top in self.tops.items():
            middle = top + BAR_STEP * len(self.bars(workload, MODES[0])) / 2
            add(svg, "text", workload, x=MARGIN, y=middle + 3)

    def draw_panel(self, svg: Element, mode: str, left: float) -> None:
        scale = (PANEL_WIDTH - NOTE_WIDTH) / self.fastest
        add(svg, "text", MODE_TITLES[mode].capitalize(), "strong", x=left, y=TOP - 12)
        step = 0.5 if self.fastest < 3 else math.ceil(self.fastest / 6)
        for tick in (step * index for index in range(int(self.fastest / step) + 1)):
            x = left + scale * tick
            add(svg, "line", kind="rule", x1=x, x2=x, y1=TOP - 5, y2=self.bottom - 8)
            add(svg, "text", f"{tick:g}×", "note", x=x, y=self.bottom + 6, text_anchor="middle")
        for workload, top in self.tops.items():
            for index, one in enumerate(self.bars(workload, mode)):
                y, length = top + BAR_STEP * index, scale * self.speed(one)
                add(svg, "rect", x=left, y=y, width=length, height=BAR, fill=COLOURS[one.runtime])
                note = f"{figure(latency_ms(self.results, one))} ms"
                add(svg, "text", note, "note", x=left + length + 4, y=y + BAR - 2)


def draw(results: Results) -> str:
    chart = Chart(results)
    width, height = str(WIDTH), str(chart.bottom + MARGIN)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
    svg.attrib |= {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    add(svg, "style", STYLE)
    chart.draw_heading(svg)
    for index, mode in enumerate(MODES):
        chart.draw_panel(svg, mode, MARGIN + LABELS_WIDTH + index * PANEL_WIDTH)
    indent(svg, "")
    return tostring(svg, "unicode") + "\n"
