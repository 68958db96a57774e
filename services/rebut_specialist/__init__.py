"""One worker per role: the only service that holds a model."""
