"""How well a map locates: on a test set, or on parts of its own survey."""
