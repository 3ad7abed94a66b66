"""Checking a PyTorch attention module as a student wrote it. Only this imports torch."""
