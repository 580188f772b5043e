"""Tables: how each kind of file gives its cells, and how each layout makes scans of them."""
