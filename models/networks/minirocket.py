"""MiniRocket: fixed convolutions from sktime's compiled package, and a ridge classifier on their features."""

from importlib.util import find_spec
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.errors import ModelError


@register_model(
    "minirocket", source="Dempster et al. 2021, from sktime", role="baseline", input="time", estimator=True
)
class MiniRocket:
    """Fixed convolutions over a whole sample, and a ridge classifier."""

    takes_signals = True

    def __init__(
        self, seed: int, num_classes: int, kernels: Annotated[int, Ge(84), Le(100_000)] = 10_000
    ) -> None:
        if not find_spec("sktime_cython"):
            raise ModelError("minirocket needs faultgraph's minirocket extra: pip install sktime-cython")
        self.seed, self.kernels = seed, kernels

    def fit(self, signals: np.ndarray, labels: np.ndarray) -> None:
        from sklearn.linear_model import RidgeClassifierCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer, StandardScaler
        from sktime_cython.transformations.rocket import rocket_fit, rocket_transform

        convolutions = rocket_fit(signals, self.kernels, random_state=self.seed % 2**31)
        self.pipeline = make_pipeline(
            FunctionTransformer(lambda x: rocket_transform(x, convolutions).astype(np.float64)),
            StandardScaler(),
            RidgeClassifierCV(np.logspace(-3, 3, 10)),  # chosen by leaving out one training sample
        ).fit(signals, labels)
        self.classes_, self.coef_ = self.pipeline[-1].classes_, self.pipeline[-1].coef_

    def predict_proba(self, signals: np.ndarray) -> np.ndarray:
        """The softmax of the ridge scores, which ranks the classes but is no calibrated probability."""
        from scipy.special import softmax

        scores = self.pipeline.decision_function(signals)
        return softmax(np.stack([-scores, scores], 1) if scores.ndim == 1 else scores, axis=1)
