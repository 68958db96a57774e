"""The APIs that models are served through, their providers and their prices."""
