"""JavaScript and TypeScript, with Vitest, Jest, Mocha, AVA, tap, tape, uvu and node:test."""
