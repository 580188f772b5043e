"""The agent's partial scans, as the collector joins them."""

from benchmarks.agent_rotation import SECONDS_PER_CHANNEL, errors


def test_four_channels_a_second_locate_within_a_tenth_of_full_scans():
    full, slow = (errors(0, s, ["wknn"], stays=40) for s in SECONDS_PER_CHANNEL.values())
    assert slow["wknn", "standing"] < 1.1 * full["wknn", "standing"]
