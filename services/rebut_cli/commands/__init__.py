"""Each command parses its arguments, calls the client and prints."""

MODULES = {
    "run": ["run", "review"],
    "demo": ["demo"],
    "init": ["init"],
    "verify": ["verify"],
    "steer": ["answer", "approve", "resume", "follow-up", "cancel"],
    "hook": ["hook"],
    "mcp": ["mcp"],
    "inspect": ["list", "show", "watch"],
    "priors": ["priors"],
    "ci": ["ci", "export", "import"],
    "eval": ["eval"],
    "doctor": ["doctor"],
    "clean": ["clean"],
    "up": ["up"],
    "serve": ["serve"],
}
COMMANDS = {command: module for module, commands in MODULES.items() for command in commands}
"""A command is the function of its name in its module, with a trailing underscore where Python has the word."""
