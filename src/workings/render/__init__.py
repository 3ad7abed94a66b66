"""Lessons and reports laid out for the terminal and for documents."""
