"""Who serves models, and the official SDK's client for each. The SDKs are slow to load, so all are imported late."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rebut_specialist.models.base import Sdk


@dataclass(frozen=True)
class Credentials:
    """What is left out, the SDK finds as it always does: in its variables, its files or the machine's identity."""

    url: str | None
    key: str | None = field(repr=False)
    region: str | None
    project: str | None


Connect = Callable[[Credentials, dict[str, Any]], Any]
"""Makes a client, with the options that all of an SDK's clients take."""


@dataclass(frozen=True)
class Platform:
    clients: Mapping[Sdk, Connect]
    seller: str
    """Its name in genai-prices."""
    key_variable: str = ""
    url_variable: str = ""
    url: str | None = None
    """Of an API's maker. A cloud has none."""
    identity_package: str = ""
    """What finds a cloud's credentials when there is no key."""
    extra: str = ""
    """Rebut's extra that installs it."""
    needs: str = "its key"
    """What its client cannot do without, in words for the operator."""


def _anthropic(credentials: Credentials, options: dict[str, Any]) -> Any:
    from anthropic import AsyncAnthropic

    return AsyncAnthropic(api_key=credentials.key, base_url=credentials.url, **options)


def _openai(credentials: Credentials, options: dict[str, Any]) -> Any:
    from openai import AsyncOpenAI

    return AsyncOpenAI(api_key=credentials.key, base_url=credentials.url, **options)


def _azure(credentials: Credentials, options: dict[str, Any]) -> Any:
    from openai import AsyncOpenAI

    root = (credentials.url or "").rstrip("/").removesuffix("/v1").removesuffix("/openai")
    key = credentials.key or _entra("https://cognitiveservices.azure.com/.default")
    return AsyncOpenAI(api_key=key, base_url=f"{root}/openai/v1", **options)


def _foundry(credentials: Credentials, options: dict[str, Any]) -> Any:
    from anthropic import AsyncAnthropicFoundry

    tokens = None if credentials.key else _entra("https://ai.azure.com/.default")
    address: dict[str, Any] = {"base_url": credentials.url}  # with None, it finds its resource in a variable
    return AsyncAnthropicFoundry(api_key=credentials.key, azure_ad_token_provider=tokens, **address, **options)


def _entra(scope: str) -> Callable[[], Awaitable[str]]:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    token = get_bearer_token_provider(DefaultAzureCredential(), scope)
    return lambda: asyncio.to_thread(token)


def _claude_on_bedrock(credentials: Credentials, options: dict[str, Any]) -> Any:
    from anthropic import AsyncAnthropicBedrockMantle

    return AsyncAnthropicBedrockMantle(
        api_key=credentials.key, aws_region=credentials.region, base_url=credentials.url, **options
    )


def _openai_on_bedrock(credentials: Credentials, options: dict[str, Any]) -> Any:
    from openai import AsyncOpenAI, not_given
    from openai.providers import bedrock

    provider = bedrock(api_key=credentials.key, region=credentials.region, base_url=credentials.url or not_given)
    return AsyncOpenAI(provider=provider, **options)


def _claude_on_vertex(credentials: Credentials, options: dict[str, Any]) -> Any:
    from anthropic import AsyncAnthropicVertex, not_given

    variables = os.environ.get
    return AsyncAnthropicVertex(
        region=credentials.region or variables("CLOUD_ML_REGION") or variables("GOOGLE_CLOUD_LOCATION") or not_given,
        project_id=credentials.project
        or variables("ANTHROPIC_VERTEX_PROJECT_ID")
        or variables("GOOGLE_CLOUD_PROJECT")
        or not_given,
        access_token=credentials.key,
        base_url=credentials.url,
        **options,
    )


def _openai_on_vertex(credentials: Credentials, options: dict[str, Any]) -> Any:
    from openai import AsyncOpenAI
    from openai.providers import vertex

    token = (lambda: credentials.key or "") if credentials.key else None
    provider = vertex(
        project=credentials.project, location=credentials.region, base_url=credentials.url, token_provider=token
    )
    return AsyncOpenAI(provider=provider, **options)


PLATFORMS = {
    "anthropic": Platform(
        {"anthropic": _anthropic}, "anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
    ),
    "openai": Platform({"openai": _openai}, "openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "azure": Platform(
        {"openai": _azure},
        "azure",
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_ENDPOINT",
        needs="AZURE_OPENAI_API_KEY, or an Entra ID identity such as that of `az login`",
        identity_package="azure-identity",
        extra="azure",
    ),
    "foundry": Platform(
        {"anthropic": _foundry},
        "azure",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        needs="ANTHROPIC_FOUNDRY_RESOURCE, and ANTHROPIC_FOUNDRY_API_KEY or an Entra ID identity",
        identity_package="azure-identity",
        extra="azure",
    ),
    "bedrock": Platform(
        {"anthropic": _claude_on_bedrock, "openai": _openai_on_bedrock},
        "aws",
        "AWS_BEARER_TOKEN_BEDROCK",
        identity_package="boto3",
        extra="bedrock",
        needs="AWS_REGION or the endpoint's `region`, and AWS_BEARER_TOKEN_BEDROCK or AWS credentials",
    ),
    "vertex": Platform(
        {"anthropic": _claude_on_vertex, "openai": _openai_on_vertex},
        "google",
        identity_package="google-auth",
        extra="vertex",
        needs="GOOGLE_CLOUD_PROJECT, GOOGLE_CLOUD_LOCATION, and Application Default Credentials",
    ),
}
"""By what stands before a SPEC's colon, or in an endpoint's `engine`."""
