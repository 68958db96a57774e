"""A repository's commits, and checkouts of them."""

from rebut_repo.workspaces.checkout import Checkout, Workspaces
from rebut_repo.workspaces.commits import AUTHORSHIP
from rebut_repo.workspaces.trees import Entry, FileChange

__all__ = ["AUTHORSHIP", "Checkout", "Entry", "FileChange", "Workspaces"]
