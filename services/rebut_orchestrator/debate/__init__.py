"""The debate's rules, with no I/O, clock or randomness."""
