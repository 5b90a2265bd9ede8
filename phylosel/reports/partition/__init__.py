"""A partitioning scheme as text, JSON and HTML, and as the input of the next program."""
