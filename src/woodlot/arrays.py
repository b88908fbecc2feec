"""Short names for the kinds of NumPy array that appear all over the source."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.int64]
"""The positions of some rows."""
