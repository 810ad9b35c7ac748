"""All pairs, in square tiles."""
