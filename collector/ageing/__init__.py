"""Heal a map as its site's APs come and go. ``docs/reference/maps.md`` explains the rules."""

from collector.ageing.changes import Change, Changes
from collector.ageing.rebuilding import rebuild
from collector.ageing.refreshing import refresh

__all__ = ["Change", "Changes", "rebuild", "refresh"]
