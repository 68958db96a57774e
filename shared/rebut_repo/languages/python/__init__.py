"""Python, with pytest and unittest."""
