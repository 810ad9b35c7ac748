"""The sums in the gradient of a map."""
