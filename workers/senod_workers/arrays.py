"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
"""(rows, columns) grey values; float32 unless a function says otherwise."""

Mask = NDArray[np.bool_]
"""(rows, columns) flags."""

Points = NDArray[Any]
"""(n, 2) positions as (row, column), with pixel centres on whole numbers."""

Values = NDArray[Any]
"""(n,) or (n, k) numbers: one value, or one row of them, for each item."""

PixelPoint = tuple[float, float]
"""(row, column), with pixel centres on whole numbers."""
