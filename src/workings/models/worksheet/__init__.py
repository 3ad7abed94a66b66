"""Worksheets: a calculation written down as what is given and what was worked out."""
