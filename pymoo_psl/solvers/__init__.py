"""Ways to improve a batch of solutions, each on its own goal."""
