"""`rebut mcp`."""

from rebut_cli.commands import options
from rebut_cli.settings import CliSettings
from rebut_cli.terminal import inputs
from rebut_shared.telemetry.logs import configure_logging


def mcp(
    repo: options.Repo = None,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
) -> None:
    """Serve a coding agent over MCP, on standard input and output. No tool waives a finding or approves."""
    from rebut_cli.mcp import AgentTools

    configure_logging(level=CliSettings.load(server=server).log_level)
    AgentTools(inputs.location(repo or "."), server, inputs.flags(model, challenger_model, sandbox)).server().run()
