"""All that is printed to a person, or read from one."""
