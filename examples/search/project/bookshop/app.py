"""The WSGI application."""

import json
import time
from urllib.parse import parse_qs

from bookshop import catalogue

ROUTES = {
    "/api/books": catalogue.books,
    "/api/search": catalogue.search,
    "/api/suggest": catalogue.suggest,
}


class App:
    def __init__(self, clock=time.monotonic):
        self.clock = clock
        self.started = clock()

    def __call__(self, environ, start_response):
        status, headers, body = self.respond(environ)
        start_response(status, [("Content-Type", "application/json"), *headers])
        return [json.dumps(body).encode()]

    def respond(self, environ):
        path = environ["PATH_INFO"]
        if path == "/health":
            return "200 OK", [], {"uptime": self.clock() - self.started}
        handler = ROUTES.get(path.rstrip("/"))
        if handler is None:
            return "404 Not Found", [], {"error": "no such route"}
        query = parse_qs(environ.get("QUERY_STRING", "")).get("q", [""])[0]
        return "200 OK", [], handler(query)
