"""Wi-Fi channel numbers and their centre frequencies in MHz."""

BANDS = {"2.4 GHz": range(2400, 2500), "5 GHz": range(4900, 5925), "6 GHz": range(5925, 7125)}


def band_of(frequency: int) -> str | None:
    return next((name for name, span in BANDS.items() if frequency in span), None)


def frequency_of(channel: int, six_ghz: bool = False) -> int | None:
    """Return a channel's frequency, or None if there is no such channel.

    The 6 GHz band starts counting from 1 again, so a number alone never means one of its channels.
    """
    if six_ghz:
        return 5935 if channel == 2 else 5950 + 5 * channel if 1 <= channel <= 233 else None
    if 1 <= channel <= 14:
        return 2484 if channel == 14 else 2407 + 5 * channel
    return 5000 + 5 * channel if 32 <= channel <= 177 else None
