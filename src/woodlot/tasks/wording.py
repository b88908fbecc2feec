"""The nouns and sentences in which results, reports and plots speak of a task."""

from dataclasses import dataclass
from typing import NamedTuple


class Headline(NamedTuple):
    """A report's first sentence: "The model {verb} 12 {ending}. The baseline {again} 15."."""

    metric: str
    verb: str
    ending: str
    again: str


@dataclass(frozen=True, kw_only=True)
class Wording:
    """A task's words. A field with braces is a template for `str.format`."""

    aim: str
    """What `describe` says is predicted. It may use {target}, {names} and {intervals}."""
    headline: Headline
    importance: str
    """What permutation importance measures, which is a change in `Task.importance_loss`."""
    shap_importance: str = "mean size of the SHAP values, in {scale}"
    importance_caveat: str = "That shows what the model uses, not what causes the outcome."

    title: str = ""
    """The task's name in a sentence, if that differs from `Task.name`."""
    forest: str = ""
    """What the report calls the task's forest, if that is not a random forest."""
    report_title: str = "Predicting {target}"
    """The report's title. It may use {target} and {outputs}."""
    prediction: str = "prediction"
    """What a number is that has been through the link."""
    leaf: str = "Each leaf predicts {target}."
    """What the number in a forest's leaf is. It may use {target}."""
    output: str = ""
    """What each of several raw scores is for, such as "class". It is empty if there is only one."""
    unnamed_target: str = "the target"
    y_value: str = "number"
    """What a message calls one value of y."""
    y_axis: str = "{target}"
    """What a chart calls y."""
    group: str = "group"
    in_groups: str = "Its training rows were in groups, {}, which validation keeps whole."

    part: str | None = None
    """What each part of an evaluation's breakdown is, or None if it has no parts."""
    mean_of_parts: str = "Each figure is a mean over the {part}s."
    baseline: str = "The baseline predicts the best constant for each {part} in training."
    """What the baseline of an evaluation does. It may use {constant} and {part}."""
    offset_baseline: str = "The baseline is the offset plus a constant."
    report_baseline: str = "gives all rows the same answer"
    """What the baseline does, as the report puts it. It may use {constant}."""

    training_loss: str = ""
    """The name of boosting's loss, if the parameter `loss` does not give it."""
    plots: str = "residuals"
    """The plot to suggest in place of one that does not suit the task."""
