"""What reading a change shows, where running it cannot."""
