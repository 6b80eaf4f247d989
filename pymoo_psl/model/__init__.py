"""The learned map from weights to solutions, and its file. NumPy and SciPy only."""
