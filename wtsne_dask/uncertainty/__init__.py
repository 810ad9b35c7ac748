"""How much of a result is sampling noise."""
