"""Locate streams of scans, on one core or many, and write the answers."""
