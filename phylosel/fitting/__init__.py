"""One model to its optimum: its coordinates, its objective and the optimiser."""
