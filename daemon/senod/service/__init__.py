"""The running daemon: its supervisor, its coordinator and their recurring steps."""
