"""A model for each subset of an alignment's columns, and the search for subsets that are better merged."""
