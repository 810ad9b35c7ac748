"""What is kept on disk: the layout of units, distances and results, and its version."""
