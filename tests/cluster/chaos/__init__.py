"""Makes many small runs while processes die, pause and lose each other, and then audits every run."""
