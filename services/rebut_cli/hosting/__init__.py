"""Runs the services: all in one process, or some of them as a node of a cluster."""
