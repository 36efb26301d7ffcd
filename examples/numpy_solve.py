"""etaproof check posterior examples/numpy_solve.py:posterior"""

import numpy as np


def posterior(z, R, omega):
    total = omega + R
    return omega @ np.linalg.solve(total, z), omega @ np.linalg.solve(total, R)
