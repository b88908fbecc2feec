"""The refusal of a model that is too large for a database or a compiler."""

_SMALLER_MODEL = (
    'Fit a smaller model: for boosting with preset="compact", or with a lower n_estimators or '
    "max_leaf_nodes"
)


def too_large(target: str, reason: str, way_out: str = _SMALLER_MODEL) -> ValueError:
    return ValueError(
        f"The model is too large for {target}: {reason}. {way_out}. Or export it as .onnx."
    )
