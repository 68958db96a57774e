"""The books, and the ways to find them."""

BOOKS = [
    {"title": "Middlemarch", "author": "George Eliot"},
    {"title": "Moby-Dick", "author": "Herman Melville"},
    {"title": "Persuasion", "author": "Jane Austen"},
    {"title": "Pride and Prejudice", "author": "Jane Austen"},
]


def books(query):
    return BOOKS


def search(query):
    words = query.lower().split()
    return [book for book in BOOKS if all(word in f"{book['title']} {book['author']}".lower() for word in words)]


def suggest(query):
    return [book["title"] for book in BOOKS if book["title"].lower().startswith(query.lower())]
