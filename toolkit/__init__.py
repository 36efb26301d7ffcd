"""The checked reference for empirical Bayes estimates and shrinkage in mixed-effects models."""

from importlib import import_module

import lazy_loader

# The public names are those in __init__.pyi. Each is imported on first use, so that nobody waits
# for a library that they don't need.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    return _public(name)
