"""`python -m etaproof`."""

from etaproof.cli import main

main()
