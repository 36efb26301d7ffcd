"""The Gaussian posterior, the linear model, correlation and shrinkage."""
