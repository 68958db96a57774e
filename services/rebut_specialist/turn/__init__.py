"""One role's part in a turn."""
