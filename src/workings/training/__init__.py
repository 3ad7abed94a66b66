"""Training on the PyTorch engine."""
