"""Training of neural networks by stochastic gradients."""
