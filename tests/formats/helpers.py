from collector.formats import Options, open_source

A, B = "02:00:00:00:00:0a", "02:00:00:00:00:0b"


def scans_of(path, **options):
    return [scan for chunk in open_source(path, Options(**options)).scans() for scan in chunk]


def levels(scan):
    return {reading.bssid: reading.rssi for reading in scan.readings}


def essence(scans):
    return [(scan.point, scan.device, scan.time, levels(scan)) for scan in scans]


def visits(scans):
    """Each scan's visit, numbered in order of appearance."""
    numbers = {None: None}
    return [numbers.setdefault(scan.visit, len(numbers) - 1) for scan in scans]
