"""Backends that run the forward pass at once, in batches."""
