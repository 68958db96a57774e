"""Calls the application without a server, on a clock that tests move by hand."""

import json
from types import SimpleNamespace

from bookshop.app import App


class Client:
    def __init__(self):
        self.now = 0.0
        self.app = App(clock=lambda: self.now)

    def get(self, url, address="192.0.2.1"):
        path, _, query = url.partition("?")
        response = SimpleNamespace()

        def start_response(status, headers):
            response.status, response.headers = int(status.split()[0]), dict(headers)

        body = self.app({"PATH_INFO": path, "QUERY_STRING": query, "REMOTE_ADDR": address}, start_response)
        response.json = json.loads(b"".join(body))
        return response
