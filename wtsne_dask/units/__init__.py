"""Units in memory: their layout, their ids, and finding them by name."""
