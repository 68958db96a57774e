"""The APIs that models are served through, their providers and their prices."""

from rebut_specialist.models.base import ModelApi
from rebut_specialist.models.chat_completions import ChatCompletions
from rebut_specialist.models.messages import Messages
from rebut_specialist.models.responses import Responses

APIS: dict[str, ModelApi] = {
    "chat": ChatCompletions(),
    "messages": Messages(),
    "responses": Responses(),
}
"""By the name that an endpoint's `api` gives."""
