"""Verdicts on answers, and the causes of wrong ones."""
