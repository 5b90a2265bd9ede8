"""Starting trees: parsimony, BIONJ and likelihood rearrangements."""
