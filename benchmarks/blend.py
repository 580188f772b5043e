"""What each part of blend is worth.

The change in mean error on the public test sets when one part of [`blend`](reference/blend.md) is
changed, as a geometric mean. "The default settings" means no tuning.

[table]

Next, every test level is shifted, as another device would shift it. With few APs, as in
`feng_corridor`, an offset is hard to tell from a move.

[table]

Independence: the first table is held back, as under [accuracy](#accuracy). The second is less so,
since misses on the test sets prompted the handling of large offsets. Its offsets are simulated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.common import baselines, build, geometric_mean, load, mean_error, print_table, trial
from collector.algorithms.blend import BlendSettings
from collector.evaluation.scoring import Trial

Row = Sequence[object]

site = cache(build)


@cache
def tested(name: str, algorithm: str = "blend") -> Trial:
    return trial(site(name), load(name, "test"), algorithm)


def members() -> Iterator[Row]:
    """What the tuning, the shortlist and the smoothing are worth."""
    for label, settings in (
        ("the default settings", {"sharpness": BlendSettings().sharpness}),
        ("a shortlist of 4", {"shortlist": 4}),
        ("no smoothing", {"smoothing": 0.001}),
    ):
        ratios = [
            mean_error(site(name), trial(site(name), load(name, "test"), **settings))
            / mean_error(site(name), tested(name))
            for name in baselines()
        ]
        yield label, f"{geometric_mean(ratios) - 1:+.1%}", f"{max(ratios) - 1:+.1%}"


def other_devices() -> Iterator[Row]:
    for name in baselines():
        test, usual = load(name, "test"), mean_error(site(name), tested(name))
        shifted = (replace(test, rssi=np.minimum(test.rssi + db, -1)) for db in (-10, 10))
        errors = (mean_error(site(name), trial(site(name), scans)) for scans in shifted)
        yield name, *(f"{error / usual - 1:+.1%}" for error in errors)


def main() -> None:
    print_table(("with", "change in error", "on the worst set"), members())
    print_table(("set", "10 dB lower", "10 dB higher"), other_devices())


if __name__ == "__main__":
    main()
