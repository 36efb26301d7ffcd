"""Array code: no files and no printing."""
