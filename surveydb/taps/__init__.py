"""What only a server needs: taps, which are visits asked for on the page, and their clocks."""
