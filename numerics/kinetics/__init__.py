"""The amounts over time: closed forms, the matrix exponential, ODEs and steady states."""
