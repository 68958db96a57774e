"""Lessons that one run leaves for the next."""
