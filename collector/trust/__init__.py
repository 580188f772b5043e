"""How far to trust a fix: its radius, its probability and its status."""
