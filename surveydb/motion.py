"""What a phone's sensors felt. It is kept raw, so that steps can be found in it anew."""

from typing import Literal

from msgspec import Struct

Sensor = Literal["accelerometer", "gyroscope", "magnetometer", "rotation", "pressure"]


class Samples(Struct, frozen=True):
    """A run of one sensor's samples, in Android's axes and units.

    | sensor | values of one sample |
    |---|---|
    | accelerometer | x, y, z in m/s², with gravity |
    | gyroscope | x, y, z in rad/s |
    | magnetometer | x, y, z in µT |
    | rotation | x, y, z of the unit quaternion whose w is not negative |
    | pressure | hPa |
    """

    device: str | None
    boot: str | None
    sensor: Sensor
    clock: bytes
    """Each sample's seconds, rising, on the `Scan.clock` of that device and boot, as "<f8"."""
    values: bytes
    """The values of each sample in turn, as "<f4"."""
