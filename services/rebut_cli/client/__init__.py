"""Rebut for programs: one interface, whether its services run in this process or on a server."""
