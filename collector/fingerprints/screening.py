"""Leave out the APs that are no evidence of place, and say what the build made of the survey."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from collector.arrays import Bools, Floats, Ints, numbered
from collector.fingerprints.catalogue import only
from collector.fingerprints.devices import offsets
from collector.fingerprints.radios import shared_weights
from collector.fingerprints.table import Fingerprints
from collector.fingerprints.training import Training
from collector.scans.hotspots import HOTSPOT_NAME
from surveydb.text import counted, printable

LOUD_DBM, LOUD_RANGE_DB = -55.0, 10.0
"""An AP is close by where it is within this range of its loudest, if that is at least this loud."""
LEAST_POINTS = 5
"""It takes this many points to say where an AP is, or that it is not in one place."""
FAR_M, FAR_TIMES = 8.0, 3.0
"""An AP moves if a quarter of the points that it was close to are further than this from their
middle, and this many times further than is usual for the site's APs."""
STOREY_M, BUILDING_M = 8.0, 100.0
"""What a floor or another building counts as, for a signal."""
CARRIED_DBM, CARRIED_DB, CARRIED_SHARE = -50.0, 4.0, 0.8
"""An AP was carried along if it is this loud and this steady at this share of the points."""
TWIN_WEIGHT = 0.6
"""A weight under this is worth a note."""
SHOWN = 5
"""APs and devices that a note names."""

NAMED = "named like a phone's hotspot"
MOVING = "heard from close by at places far apart"
CARRIED = "equally loud everywhere, so carried by the surveyor"


def screen(training: Training) -> Training:
    """The training data without the APs that move, and with each radio counted once."""
    observations, points = training.observations, training.fingerprints
    named = np.array([bool(HOTSPOT_NAME.search(ssid or "")) for ssid in observations.aps.ssids])
    reasons = np.select([named, _carried(points), _moving(points)], [NAMED, CARRIED, MOVING], "")
    kept = reasons == ""
    if not kept[observations.ap].any():  # Hotspots set up as beacons, then: there is nothing else.
        kept[:] = True
    training = only(training, kept)
    left_out = {observations.aps.ids[ap]: str(reasons[ap]) for ap in np.flatnonzero(~kept).tolist()}
    aps = replace(
        observations.aps,
        left_out=observations.aps.left_out | left_out,
        weight=shared_weights(training.observations).round(3).tolist(),
    )
    return replace(training, observations=replace(training.observations, aps=aps))


def notes(training: Training) -> list[str]:
    """Sentences on all that the build made of the survey."""
    return [*left_out(training), *shared_radios(training), *reconciled_devices(training)]


def left_out(training: Training) -> list[str]:
    aps, said = training.observations.aps, []
    ssids = dict(zip(aps.ids, aps.ssids, strict=True))
    for reason, count in Counter(aps.left_out.values()).items():
        ids = [ap for ap, why in aps.left_out.items() if why == reason]
        shown = _listed([f"{ap} ({ssids[ap]})" if ssids.get(ap) else ap for ap in ids])
        said.append(f"Left out {counted(count, 'AP')}, {reason}: {shown}.")
    return said


def shared_radios(training: Training) -> list[str]:
    weight = training.observations.aps.weights[np.unique(training.observations.ap)]
    if not (weight < TWIN_WEIGHT).any():
        return []
    return [
        f"The {len(weight):,} APs count as {weight.sum():,.0f} independent ones: "
        "BSSIDs that rise and fall together, as those of one radio do, share one vote."
    ]


def reconciled_devices(training: Training) -> list[str]:
    found = sorted(zip(offsets(training), training.devices, strict=True), key=lambda o: -abs(o[0]))
    apart = [f"{name or 'unnamed'} {db:+.0f} dB" for db, name in found if abs(db) >= 1]
    return [f"Reconciled devices that read high or low: {_listed(apart)}."] if apart else []


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - SHOWN:,} more" * (len(items) > SHOWN)
    return printable(", ".join(items[:SHOWN])) + more


def _carried(points: Fingerprints) -> Bools:
    count, placed = len(points.aps), points.xy[~points.named]
    wide = len(placed) >= LEAST_POINTS and np.hypot(*np.ptp(placed, axis=0)) > 2 * FAR_M
    if not wide and len(points) - len(placed) < 3:
        return np.zeros(count, bool)
    low, middle, high = (_quantile(points.ap, points.mean, count, q) for q in (0.16, 0.5, 0.84))
    everywhere = np.bincount(points.ap, minlength=count) >= CARRIED_SHARE * len(points)
    return everywhere & (middle > CARRIED_DBM) & (high - low < 2 * CARRIED_DB)


def _moving(points: Fingerprints) -> Bools:
    count, placed = len(points.aps), ~np.isnan(points.xy[points.row, 0])
    ap, row, dbm = points.ap[placed], points.row[placed], points.mean[placed]
    # Not the very loudest, which may be one faulty reading.
    loudest = _quantile(ap, dbm, count, 1.0, spare=2)[ap]
    close = (loudest >= LOUD_DBM) & (dbm >= loudest - LOUD_RANGE_DB)
    ap, row = ap[close], row[close]
    floor = np.array([storey.floor or 0 for storey in points.storeys])[points.storey]
    building = numbered(storey.building for storey in points.storeys)[0][points.storey]
    places = np.column_stack([points.xy, floor * STOREY_M, building * BUILDING_M])[row]
    middle = np.column_stack([_quantile(ap, axis, count, 0.5) for axis in places.T])
    reach = _quantile(ap, np.linalg.norm(places - middle[ap], axis=1), count, 0.75)
    judged = np.bincount(ap, minlength=count) >= LEAST_POINTS
    if judged.sum() < 3:
        return np.zeros(count, bool)
    return judged & (reach > max(FAR_M, FAR_TIMES * float(np.median(reach[judged]))))


def _quantile(group: Ints, values: Floats, count: int, share: float, spare: int = 0) -> Floats:
    """For each group, the value `spare` ranks under that quantile; NaN if it has no values."""
    sizes = np.bincount(group, minlength=count)
    rank = np.maximum(np.rint(share * (sizes - 1)).astype(int) - spare, 0)
    ordered = np.append(values[np.lexsort((values, group))], np.nan)
    return ordered[np.where(sizes > 0, sizes.cumsum() - sizes + rank, -1)]
