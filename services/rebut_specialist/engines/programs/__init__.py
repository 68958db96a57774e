"""Coding agents and other programs as roles."""
