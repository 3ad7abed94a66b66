"""Choosing tokens: greedy, sampling and beam search."""
