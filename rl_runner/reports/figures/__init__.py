"""The figures that the data calls for, as PNG and PDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rl_runner.reports.figures import canvas, curves, heatmap, state_values, sweep
from rl_runner.reports.ranking import Ranking


@dataclass
class SavedFigure:
    title: str
    caption: str
    png: Path
    width: int  # on the page, in CSS pixels


def write_figures(rankings: Sequence[Ranking], x: str | None, out: Path) -> list[SavedFigure]:
    painters: dict[str, canvas.Painter] = {
        "sweep": partial(sweep.draw, key=x),
        "state_values": state_values.draw,
        "curves": curves.draw_returns,
        "heatmap": heatmap.draw,
        "values": curves.draw_values,
    }
    saved = []
    for name, draw in painters.items():
        png, pdf = out / f"{name}.png", out / f"{name}.pdf"
        # A figure of an earlier report must not pass for one of this report.
        png.unlink(missing_ok=True)
        pdf.unlink(missing_ok=True)
        with canvas.style():
            if drawing := draw(rankings):
                canvas.save(drawing.figure, png, pdf)
                width = round(drawing.figure.get_figwidth() * 100)
                saved.append(SavedFigure(drawing.title, drawing.caption, png, width))
    return saved
