"""The chart of how a model's predictions are spread."""

from xml.etree.ElementTree import Element

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.report.page.markup import Tone, axis, chart, mark

_N_BARS = 30


def histogram(values: Floats, name: str, cut: float, tones: tuple[Tone, Tone]) -> Element:
    """Count the rows by value. No bar spans the cut, and the tones are for below and above it."""
    width = float(np.ptp(values) or abs(values[0] - cut) or 1.0) / _N_BARS
    places, counts = np.unique(np.ceil((values - cut) / width), return_counts=True)
    middles = cut + (places - 0.5) * width
    return chart(
        f"The number of rows by {name.lower()}.",
        axis(name, spans=[middles[0] - width, middles[-1] + width]),
        axis("Rows", spans=[0]),
        mark("bar", middles, counts, tones=np.where(places > 0, tones[1], tones[0]), width=width),
    )
