"""From captured bytes to readings: capture files, radiotap headers and 802.11 beacons.

Everything here runs once a frame, where scapy's dissection would take a whole core.
"""
