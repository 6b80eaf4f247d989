"""What every part of a run shares: the space, the evaluated rows, the budget and the requests."""
