import unittest

from tests.client import Client


class RoutesTest(unittest.TestCase):
    def test_search_needs_every_word(self):
        found = Client().get("/api/search?q=austen+pride").json
        self.assertEqual([book["title"] for book in found], ["Pride and Prejudice"])

    def test_suggest_completes_titles(self):
        self.assertEqual(Client().get("/api/suggest?q=m").json, ["Middlemarch", "Moby-Dick"])

    def test_a_trailing_slash_makes_no_difference(self):
        self.assertEqual(Client().get("/api/books/").json, Client().get("/api/books").json)

    def test_an_unknown_route_is_not_found(self):
        self.assertEqual(Client().get("/api/basket").status, 404)
