"""Jira issues, Confluence pages and linked documents, as references."""
