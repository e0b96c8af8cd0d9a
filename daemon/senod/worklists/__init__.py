"""Tell a reading worklist which studies have marks, by HL7 v2 or a webhook.

`transport` turns each report and rejection note in the queue into a `notice`, and `hl7_v2` or `webhook` sends that.
"""

from senod.worklists.hl7_v2 import Hl7Messenger
from senod.worklists.transport import WorklistTransport
from senod.worklists.webhook import WebhookMessenger

__all__ = ["Hl7Messenger", "WebhookMessenger", "WorklistTransport"]
