"""What `senod fetch` does. `following` gives the order and waits, and `report` and `saved_images` write the outputs."""

from senod.commands.fetch.following import fetch_to_end, hand_to_daemon, order_of, stop_fetch

__all__ = ["fetch_to_end", "hand_to_daemon", "order_of", "stop_fetch"]
