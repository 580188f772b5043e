"""`agent scan --json --upload` on a simulated card that makes a hundred scans a second."""

import sys
import time

import agent.radios
from agent.cli import main
from tests.agent.simulated import SimulatedRadio, steady

if __name__ == "__main__":
    radio = SimulatedRadio(steady([2412, 2437, 2462], 5))
    radio.card.before = lambda: time.sleep(0.01)
    agent.radios.open_radio = lambda **_: radio
    main(["scan", "--json", *sys.argv[1:]])
