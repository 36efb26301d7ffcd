"""etaproof check posterior examples/filterpy_update.py:posterior

One Kalman update from the prior is the empirical Bayes estimate.
"""

import numpy as np
from filterpy.kalman import update


def posterior(z, R, omega):
    return update(np.zeros(len(z)), omega, z, R, np.eye(len(z)))
