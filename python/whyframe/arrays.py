"""Names for the array types that modules exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
#: Single or double precision.
Reals = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
