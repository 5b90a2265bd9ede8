"""From fits to a choice: information criteria, decision theory, likelihood-ratio tests and model averaging."""
