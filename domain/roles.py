"""A role says what one of the installation's keys may do."""

from enum import StrEnum


class Role(StrEnum):
    # Everything but the tokens.
    OPERATOR = "operator"
    # Reading, and asking for a poll.
    SUPPORT = "support"
    # Channels' access tokens, and nothing else.
    TOKENS = "tokens"
    # /metrics, and nothing else.
    METRICS = "metrics"

    @property
    def setting(self) -> str:
        return {Role.OPERATOR: "api_key", Role.TOKENS: "token_key"}.get(self, f"{self}_key")
