"""Maps from distances: making, extending, sweeping and scoring them."""
