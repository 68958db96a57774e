"""A repository's commits, and checkouts of them."""

from rebut_repo.workspaces.checkout import Checkout, Workspaces
from rebut_repo.workspaces.trees import Entry, FileChange
from rebut_repo.workspaces.writing import AUTHORSHIP

__all__ = ["AUTHORSHIP", "Checkout", "Entry", "FileChange", "Workspaces"]
