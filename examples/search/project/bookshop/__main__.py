from wsgiref.simple_server import make_server

from bookshop.app import App

make_server("127.0.0.1", 8000, App()).serve_forever()
