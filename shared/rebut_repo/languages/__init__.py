"""What Rebut knows of each language: one folder for each, named in `registry.py`."""
