"""Sequential quadratic programming, for a whole batch at once."""
