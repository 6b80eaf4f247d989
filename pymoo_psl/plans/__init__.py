"""Which phase of a run comes next, and its share of the budget."""
