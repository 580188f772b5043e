"""Send a survey file's scans to a collector: each once, whatever fails in between."""

from agent.upload.background import uploading
from agent.upload.link import Link, Unreachable
from agent.upload.outbox import Outbox

__all__ = ["Link", "Outbox", "Unreachable", "uploading"]
