"""Surveys for any app. They read nothing that a default store drops, and are written to be copied."""

from trailsift.surveys.builtin.captures import lost_captures
from trailsift.surveys.builtin.llm import costly_llm_calls, slow_llm_calls
from trailsift.surveys.builtin.memory import memory_growth
from trailsift.surveys.builtin.secrets import secrets_in_urls
from trailsift.surveys.builtin.stability import anrs, crashes
from trailsift.surveys.builtin.steps import failed_steps, failed_tools, self_heals
from trailsift.surveys.builtin.traffic import failed_requests, retry_storms, server_errors, slow_requests
from trailsift.surveys.define.definition import definition_of

__all__ = [
    "anrs",
    "costly_llm_calls",
    "crashes",
    "failed_requests",
    "failed_steps",
    "failed_tools",
    "lost_captures",
    "memory_growth",
    "retry_storms",
    "secrets_in_urls",
    "self_heals",
    "server_errors",
    "slow_llm_calls",
    "slow_requests",
]

# So a long history of bare results is not shown to them.
for _name in __all__:
    definition_of(globals()[_name]).needs_captures = True
