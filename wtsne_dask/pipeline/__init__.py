"""The stages in a row: from a source to units, results and an output folder."""
