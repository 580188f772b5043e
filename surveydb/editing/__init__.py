"""Edits that are made through a server, and the journal by which they are undone and redone."""
