"""Runs tests and proofs: the only source of facts."""
