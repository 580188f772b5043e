"""Scans in bulk, and what is done to them before they meet a map."""
