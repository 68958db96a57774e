# Model-written replies for `rebut demo`, by role and then by that role's turn.
# Only the model's side is recorded: the tools, the tests and the proofs really run.

requirements-synthesizer:
  1:
    - - read_file: {path: bookshop/app.py}
      - read_file: {path: tests/client.py}
    - reply:
        summary: A sliding window for each client, checked in App.respond before the search runs.
        complexity: simple
        complexityReason: One route and one small new module, with outcomes that tests can observe.
        spec: &spec
          objective: Stop one client from slowing the shop down by searching too often.
          requirements:
            - {id: R1, text: A client may make at most 30 searches in any 60 seconds.}
            - {id: R2, text: "A search past the limit gets 429, with Retry-After in whole seconds, rounded up."}
            - {id: R3, text: "Clients are told apart by address, and one client's searches do not count against another."}
          constraints:
            - {id: C1, text: The service keeps to the standard library.}
            - {id: C2, text: "Time comes from the application's clock, so that tests need not wait."}
          assumptions:
            - {id: A1, text: "The service runs as one process, so counts can be kept in memory."}
          openQuestions: []
          approach: Add bookshop/limits.py with a sliding window, and consult it in App.respond.
          paths: [bookshop/app.py, bookshop/limits.py]
          definitionOfDone:
            - &d1 {id: D1, text: The 31st search within a minute gets 429., check: A test makes 31 searches.}
            - &d2 {id: D2, text: Retry-After says when the next search will be served., check: A test waits that long.}
            - &d3 {id: D3, text: One client's limit does not affect another., check: A test uses two addresses.}
  2:
    - reply:
        summary: Only /api/search is limited. That is now an assumption, with a check of its own.
        complexity: simple
        complexityReason: One route and one small new module, with outcomes that tests can observe.
        answers:
          - question: Q1
            kind: assumption
            text: Only /api/search is limited. /api/suggest is called on every keystroke, and stays as it is.
        spec:
          <<: *spec
          assumptions:
            - {id: A1, text: "The service runs as one process, so counts can be kept in memory."}
            - {id: A2, text: "Only /api/search is limited. /api/suggest is called on every keystroke, and stays as it is."}
          definitionOfDone:
            - *d1
            - *d2
            - *d3
            - {id: D4, text: Suggestions are not limited., check: A test asks for 40 of them.}

ambiguity-reviewer:
  1:
    - search: {pattern: /api/}
    - reply:
        summary: The limit is clear, but its reach is not. /api/suggest also searches the catalogue.
        questions:
          - id: Q1
            severity: major
            section: constraints
            question: Does the limit also cover /api/suggest, which looks through the same catalogue?
            whyItMatters: Completion calls it on every keystroke, so 30 a minute would stop people who are only typing.
            requiresUserInput: false
            assumptionRisk: low
            confidence: 0.85

test-engineer:
  1:
    - read_file: {path: tests/client.py}
    - write_file:
        path: tests/test_rate_limit.py
        content: |
          import unittest

          from tests.client import Client


          class RateLimitTest(unittest.TestCase):
              def setUp(self):
                  self.client = Client()

              def statuses(self, url, count, **sender):
                  return [self.client.get(url, **sender).status for _ in range(count)]

              def test_the_31st_search_is_refused(self):
                  self.assertEqual(self.statuses("/api/search?q=austen", 31), [200] * 30 + [429])

              def test_retry_after_says_when_to_come_back(self):
                  self.client.now = 100
                  self.statuses("/api/search?q=austen", 30)
                  self.client.now = 159.5
                  self.assertEqual(self.client.get("/api/search?q=austen").headers.get("Retry-After"), "1")
                  self.client.now = 160
                  self.assertEqual(self.statuses("/api/search?q=austen", 31), [200] * 30 + [429])

              def test_each_client_has_its_own_limit(self):
                  self.assertEqual(self.statuses("/api/search?q=eliot", 31, address="192.0.2.1")[-1], 429)
                  self.assertEqual(self.statuses("/api/search?q=eliot", 1, address="192.0.2.2"), [200])

              def test_suggestions_are_not_limited(self):
                  self.assertEqual(self.statuses("/api/suggest?q=p", 40), [200] * 40)
    - run_tests: {}
    - reply:
        summary: Three tests fail for want of a limit. A fourth passes now, and guards /api/suggest.
        validations:
          - {criterion: D1, kind: test, target: test_the_31st_search_is_refused}
          - {criterion: D2, kind: test, target: test_retry_after_says_when_to_come_back}
          - {criterion: D3, kind: test, target: test_each_client_has_its_own_limit}
          - {criterion: D4, kind: kept-test, target: test_suggestions_are_not_limited}

implementer:
  1:
    - read_file: {path: bookshop/app.py}
    - - write_file:
          path: bookshop/limits.py
          content: |
            """A sliding-window rate limit for each client."""

            from collections import defaultdict, deque


            class RateLimit:
                def __init__(self, most, seconds, clock):
                    self.most = most
                    self.seconds = seconds
                    self.clock = clock
                    self.served = defaultdict(deque)

                def wait(self, client):
                    """How long the client must wait. At zero, the request is counted and may be served."""
                    now, served = self.clock(), self.served[client]
                    while served and served[0] + self.seconds <= now:
                        served.popleft()
                    if len(served) >= self.most:
                        return served[0] + self.seconds - now
                    served.append(now)
                    return 0
      - edit_file: {path: bookshop/app.py, old: "import json\n", new: "import json\nimport math\n"}
      - edit_file:
          path: bookshop/app.py
          old: "from bookshop import catalogue\n"
          new: "from bookshop import catalogue\nfrom bookshop.limits import RateLimit\n"
      - edit_file:
          path: bookshop/app.py
          old: "        self.started = clock()\n"
          new: "        self.started = clock()\n        self.searches = RateLimit(most=30, seconds=60, clock=clock)\n"
      - edit_file:
          path: bookshop/app.py
          old: "        query = parse_qs("
          new: |2-
                    if path == "/api/search" and (wait := self.searches.wait(environ["REMOTE_ADDR"])):
                        return "429 Too Many Requests", [("Retry-After", str(math.ceil(wait)))], {"error": "too many searches"}
                    query = parse_qs(
    - run_tests: {}
    - reply:
        summary: A sliding window for each address, consulted before a search is served.
  2:
    - edit_file: {path: bookshop/app.py, old: 'if path == "/api/search" and', new: if handler is catalogue.search and}
    - run_tests: {}
    - reply:
        summary: The limit now follows the handler that the router chose, so no spelling of the path escapes it.
        responses:
          - objection: O1
            stance: accept
            reason: The router strips trailing slashes and my check did not. It now tests the chosen handler.
        caveats: [I did not try an unknown path from a client that is past its limit.]

acceptance-reviewer:  # It sits out its first turn, in which there is no code yet.
  2:
    - reply:
        summary: The limit can be walked round. The router and the limit disagree about what a search is.
        tried: [Refused searches that prolong the wait]
        objections:
          - claim: >-
              /api/search/ is served as a search but never counted, so a scraper escapes the limit by adding a slash.
            clause: R1
            severity: major
            target: code
            proof:
              kind: test
              path: tests/test_rate_limit.py
              after: test_the_31st_search_is_refused
              test: test_a_trailing_slash_does_not_escape_the_limit
              content: |
                def test_a_trailing_slash_does_not_escape_the_limit(self):
                    self.statuses("/api/search?q=austen", 30)
                    self.assertEqual(self.statuses("/api/search/?q=austen", 1), [429])
          - claim: A moment before the window reopens, Retry-After is 0, which tells a client to retry at once.
            clause: R2
            severity: minor
            target: code
            proof:
              kind: command
              exitCode: 0
              outputContains: "Retry-After: 0"
              command: |
                python3 - <<'PY'
                from tests.client import Client
                client = Client()
                for _ in range(30):
                    client.get("/api/search")
                client.now = 59.999
                print("Retry-After:", client.get("/api/search").headers["Retry-After"])
                PY
  3:
    - run:
        side: both
        command: |
          python3 - <<'PY'
          from tests.client import Client
          client = Client()
          for _ in range(30):
              client.get("/api/search")
          print([client.get(url).status for url in ("/api/suggest/?q=a", "/nowhere", "/nowhere/")])
          PY
    - reply:
        summary: The mend follows the router, and other routes answer as they do on the base.
        tried: ["Other routes, once the limit is reached"]
        objections: []
        settled:
          - {caveat: N1, finding: "Past the limit, an unknown path gets the same 404 as on the base."}

test-coverage-reviewer:
  1:
    - reply:
        summary: Both edges of the window are pinned.
        tried: [A window that never reopens]
        objections: []
  2:  # It sits this one out if the verifier finds no gap in the tests.
    - reply:
        summary: Each branch of the limit has a test.
        tried: []
        objections: []

technical-writer:
  1:
    - reply:
        title: Limit each client to 30 searches a minute
        summary: >-
          A client that searches more than 30 times in 60 seconds now gets 429, with a Retry-After header that says
          when to come back. The limit is a sliding window for each address, kept in memory. Other routes are as
          they were.
        lookFirst:
          - {path: bookshop/app.py, why: "The limit follows the chosen handler, not the path, so a trailing slash cannot escape it."}
          - {path: bookshop/limits.py, why: "The window. Refused searches are not counted, so retrying does not prolong the wait."}
        risks:
          - Behind a proxy, all clients share the proxy's address and so one limit.
          - An address is remembered until the process ends, so memory grows with the number of clients.

evidence-verifier:
  1:
    - reply:
        summary: The text claims nothing that the diff and the evidence do not show.
        tried: [The claim that other routes are unchanged]
        objections: []

juror:
  1:
    - reply:
        decision: resolve
        summary: Every item is proven, the one real fault has a test that now passes, and the risks are stated.
