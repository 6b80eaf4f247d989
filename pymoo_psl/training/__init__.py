"""Training, as one picklable state that asks for rows and is told their values."""
