"""A pickle holds the model as a model file, whose format later releases read."""

from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np

from woodlot.model.archive import reading_archive, write_archive
from woodlot.model.checks import check_model
from woodlot.model.ensemble import Model
from woodlot.model.layout import assemble, field, lay_out
from woodlot.model.migrations import migrate
from woodlot.model.tagged import to_tagged_array


def to_state(model: Model) -> dict[str, Any]:
    """Return a model as a file's bytes. Labels that no file holds, such as enums, go beside it."""
    state: dict[str, Any] = {}
    try:
        to_tagged_array(model.classes)
    except TypeError:
        state["classes"] = model.classes
        model = replace(model, classes=np.arange(len(model.classes)))
    file, (document, arrays) = BytesIO(), lay_out(model)
    write_archive(file, {"model": document}, arrays)
    return state | {"file": file.getvalue()}


def from_state(state: dict[str, Any]) -> Model:
    with reading_archive(BytesIO(state["file"])) as (document, arrays):
        model = assemble(field(migrate(document), "model", dict), arrays)
        model = replace(model, classes=state.get("classes", model.classes))
        check_model(model)
        return model
