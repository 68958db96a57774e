"""What each stage asks for, and what follows from the answers."""
