"""The results, one subject a module. `catalogue` lists them."""
