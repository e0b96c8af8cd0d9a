"""Who may use the console, and what they did: `accounts` with their `roles`, and the `audit` trail."""

__all__ = ["accounts", "audit", "roles"]
