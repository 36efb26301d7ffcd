"""Reading mathematics as people type it. The text goes through a grammar, and is never run."""
