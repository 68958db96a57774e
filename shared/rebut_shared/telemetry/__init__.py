"""Logs, metrics and traces. Only `rebut serve` loads `instruments`."""
