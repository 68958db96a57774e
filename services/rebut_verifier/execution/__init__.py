"""Runs a project's tests, and compares their results."""
