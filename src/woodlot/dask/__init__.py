"""The same training on a Dask cluster."""

from woodlot.extras import needing

with needing("dask"):
    from woodlot.dask.fitting import fit
    from woodlot.dask.prediction import predict, predict_proba, predict_survival, score_samples

__all__ = ["fit", "predict", "predict_proba", "predict_survival", "score_samples"]
