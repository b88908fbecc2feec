"""The words and colours in which the report speaks of a survival model."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.printing.abbreviation import short_labels
from woodlot.inspection.report.page.markup import Tone, tag
from woodlot.model.ensemble import Model

RISK_TONES: tuple[Tone, ...] = ("safe", "fairly-safe", "fairly-risky", "risky")
"""The tones from the lowest risk to the highest. Nothing else on the page has their colours."""
SCALE = "A higher log risk means a sooner event: 0.7 more is twice the risk at any moment."


@dataclass(frozen=True)
class SurvivalNames:
    """What the report calls the two columns of y. They have their own names, if y had any."""

    event: str = "the event"
    time: str = "Time"
    """The name of an axis or a table's column."""
    unit: str = ""
    """The end of a sentence on how long a row lasts."""

    @classmethod
    def of(cls, model: Model) -> "SurvivalNames":
        if not model.target_columns:
            return cls()
        event, time = short_labels(model.target_columns, 40)
        return cls(f"the event “{event}”", f"Time ({time})", f", as “{time}” measures it")


def what_it_predicts(model: Model) -> Element:
    names = SurvivalNames.of(model)
    return tag(
        "p",
        f"The model predicts how long a row lasts without {names.event}{names.unit}. It gives "
        f"each row a score, its log risk. {SCALE} Throughout this page, orange is riskier and "
        "green is safer.",
    )


def risk_tones(n_groups: int) -> list[Tone]:
    """Return a tone for each of some groups, the lowest risk first."""
    if n_groups == 1:
        return ["main"]
    return [RISK_TONES[k] for k in np.linspace(0, len(RISK_TONES) - 1, n_groups).astype(int)]
