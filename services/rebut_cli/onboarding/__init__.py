"""A project's first contact with Rebut: `rebut init`, and the project's part of `rebut doctor`."""
