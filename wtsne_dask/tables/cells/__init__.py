"""What the cells of a column mean: numbers, dates, keys and names."""
