"""What only a server needs: taps, which are visits asked for on the page, clocks and runs."""
