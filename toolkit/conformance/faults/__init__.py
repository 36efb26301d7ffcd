"""The catalogue of known faults, and finding those that reproduce an implementation's answers."""
