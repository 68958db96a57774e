"""JavaScript and TypeScript, with Vitest, Jest, Mocha and node:test."""
