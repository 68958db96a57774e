"""What a change is made of, read without running it."""
