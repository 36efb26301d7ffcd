"""One evaluator of formulas, over floats, derivatives, intervals or a tape."""
