"""Seeded exercises, one for each student."""
