"""etaproof check correlation examples/numpy_corrcoef.py:correlation"""

import numpy as np


def correlation(x, y):
    return np.corrcoef(x, y)[0, 1]
