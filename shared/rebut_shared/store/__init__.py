"""Durable state, in SQLite for local mode and in MongoDB for a cluster."""

from rebut_shared.store.base import Card, Store

__all__ = ["Card", "Store"]
