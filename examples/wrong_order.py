"""etaproof check posterior examples/wrong_order.py:posterior

A slip that tests with diagonal matrices never show.
"""

import numpy as np


def posterior(z, R, omega):
    gain = np.linalg.solve(omega + R, omega)
    return gain @ z
