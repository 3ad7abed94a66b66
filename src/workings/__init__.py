"""Workings: the Transformer that shows its working."""
