"""Values that every command needs as it starts. These modules import nothing."""

__all__ = ["limits", "uids"]
