"""`rebut serve`."""

import asyncio
from typing import Annotated

import typer

NAMES = "Services, or roles such as implementer. `specialist` is every role, and `team` those that repositories define."


def serve(names: Annotated[list[str], typer.Argument(metavar="NAME", help=NAMES)]) -> None:
    """Run services or roles as part of a cluster. It needs NATS and MongoDB."""
    from rebut_cli.hosting.cluster.node import Node

    asyncio.run(Node(names).run())
