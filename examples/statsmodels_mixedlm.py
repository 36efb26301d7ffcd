"""etaproof check linear examples/statsmodels_mixedlm.py:random_effects

Nothing is fitted: the results object is given the parameters, and asked for its random effects.
"""

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMResults


def random_effects(y, Z, sigma2, omega):
    n, d = Z.shape
    model = MixedLM(y, np.ones((n, 1)), groups=np.zeros(n), exog_re=Z)
    results = MixedLMResults(model, np.zeros(1), None)
    results.fe_params, results.cov_re, results.scale = np.zeros(1), omega, sigma2
    results.vcomp, results.k_fe, results.k_re, results.k_vc = np.zeros(0), 1, d, 0
    return results.random_effects[0], results.random_effects_cov[0]
