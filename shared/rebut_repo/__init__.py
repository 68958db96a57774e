"""A repository under test: its commits, its sandbox, its set-up and its test runners."""
