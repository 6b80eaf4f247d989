"""The steps of a run. Each asks for rows and is told their values."""
