"""Bringing the document of an older model file up to the current format version."""

from typing import Any

from woodlot.model.layout import field


def migrate(document: dict[str, Any]) -> dict[str, Any]:
    if document["version"] == 1:
        model = field(document, "model", dict)
        intervals = model.get("calibration")
        changes: dict[str, Any] = {
            "task": "regression" if model.get("classes") is None else "classification",
            "row_arguments": {},
            "target_columns": [],
            "candidates": [],
            "imported_from": None,
            "calibration": [] if intervals is None else [intervals],
        }
        document = document | {"version": 2, "model": model | changes}
    if document["version"] == 2:
        # A trace or a warm start must place thresholds as the model's own training did.
        model = field(document, "model", dict)
        schema = field(model, "schema", dict) | {"plain_midpoints": True}
        document = document | {"version": 3, "model": model | {"schema": schema}}
    return document
