"""Each unit's nearest units, with or without the matrix."""
