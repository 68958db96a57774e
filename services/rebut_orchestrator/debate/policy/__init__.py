"""Who takes part, what they may spend, and when to stop."""
