"""Files and frames to units: formats, column choices, cleaning and the audit."""
