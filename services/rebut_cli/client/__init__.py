"""Rebut for programs: `async with connect() as client`. It never prints or exits, and owns no event loop or signal."""
