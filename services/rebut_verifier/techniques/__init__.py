"""What the verifier asks of a change beyond the comparison of its tests."""
