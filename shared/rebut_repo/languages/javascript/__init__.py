"""JavaScript and TypeScript, with Vitest, Jest, Mocha, AVA, tap, tape and node:test."""
