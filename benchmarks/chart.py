"""Draw the README's chart from the first table of docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"


def main() -> None:
    """Plot each work's ratio to its fastest peer, and write docs/speed.svg."""
    table = next(
        part for part in (DOCS / "performance.md").read_text("utf-8").split("\n\n") if part[0] == "|"
    )
    works, labels, ratios = [], [], []
    for row in table.splitlines()[2:]:
        work, _, peers = (cell.strip() for cell in row.split("|")[1:4])
        timed = re.findall(r"(?:^|; )(.+?) [\d.]+ [um]?s \(([\d.]+)x\)", peers)
        if timed:
            peer, ratio = min(timed, key=lambda each: float(each[1]))
            works.append(work)
            labels.append(f"{float(ratio):.1f}x {peer}")
            ratios.append(float(ratio))

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "torchtf", "font.size": 9})
    figure, axes = plt.subplots(figsize=(9, 0.27 * len(works) + 0.8), layout="constrained")
    axes.bar_label(axes.barh(works, ratios, color="#d9541e"), labels, padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="the fastest peer's time / torchtf's", xlim=(0, 1.25 * max(ratios)))
    axes.set_ylim(len(works) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None})
