"""Rebut's wire contract: every message and stored document, as a pydantic model."""
