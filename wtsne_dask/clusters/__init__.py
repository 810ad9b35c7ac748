"""Clusters of units, from the graph of their nearest neighbours."""
