"""What the client does with distances: maps, clusters, scores, uncertainty, explanations."""
