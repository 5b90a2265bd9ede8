"""Many loci: finding them, sharing them out, and the folder that holds their results."""
