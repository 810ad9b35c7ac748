"""What a run shows: why units differ, and what sets clusters apart."""
