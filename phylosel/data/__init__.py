"""Alphabets, alignments, site patterns and trees as immutable arrays."""
