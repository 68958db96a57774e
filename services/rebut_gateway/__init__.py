"""The HTTP API, webhooks and the web page."""
