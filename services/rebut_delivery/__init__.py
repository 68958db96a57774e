"""All git hosting: snapshots in; branches, pull requests and comments out."""
