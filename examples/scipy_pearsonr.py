"""etaproof check correlation examples/scipy_pearsonr.py:correlation"""

from scipy.stats import pearsonr


def correlation(x, y):
    return pearsonr(x, y).statistic
