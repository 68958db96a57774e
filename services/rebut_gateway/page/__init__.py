"""The web page: what it shows of a run, and the templates that draw it."""
