"""etaproof check correlation examples/pandas_summaries.py:correlation
etaproof check shrinkage examples/pandas_summaries.py:shrinkage
"""

import numpy as np
import pandas as pd


def correlation(x, y):
    return pd.DataFrame({"x": x, "y": y}).corr().loc["x", "y"]


def shrinkage(etas, omega):
    return 1 - pd.DataFrame(etas).var() / np.diag(omega)
