"""Coverage-guided fuzzing of the readers of tables and other tools' files.

Run ``pip install atheris``, then ``python -m benchmarks.fuzz_formats -max_total_time=300``.
Any input must give a clear error, or valid scans whose readings survive a long export.
"""

import gzip
import io
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["collector", "surveydb"]):
    from collector.exports.survey import export
    from collector.formats import Options, open_source
    from collector.formats.tables import delimited
    from collector.formats.tables.levels import UNHEARD
    from surveydb.errors import UserError
    from surveydb.jsonform import dump_scan, parse_scan
    from surveydb.pointlist import read_points

A, T = "02:00:00:00:00:0a", 1574568270000
SEEDS = [
    f'Title\nx,y,floor,building,time,point,{A},lobby\n1.5,2,B1,M,2024-03-14 10:00,"a,b",-61,100\n',
    "X (ft);Y (ft);z;Date;Time;AP1\nft;ft;m;;;dBm\n1.200,5;2;1;14.03.2024;10:00:01;−61\n",
    "lat\tlon\troom\tdevice\tAP1\n50.1\t8.2\thall\tpi\t-61 dBm\n",
    "ap,x,y,floor\nAP1,1,2,0\n",
    "scan,visit,time,monotonic,frequencies,point,bssid,ssid,rssi,frequency,age\n"
    f"1,v,5,6,2412 5180,p,{A},n,-61,2412,0.5\n1,v,5,6,2412 5180,p,b,,-70,,\n2,v,7,8,,p,,,,,\n",
    "time,bssid,level,channel\n1.1,a,-60,6\n1.2,b,-70,36\n3.1,a,-61,6\n",
    "WigleWifi-1.6,a=b\nMAC,SSID,FirstSeen,RSSI,CurrentLatitude,CurrentLongitude,Type\n"
    f"{A},n,2024-03-14 10:00:00,-61,50,8,WIFI\n",
    f"#\tstartTime:{T}\n#\tFloorName:F1\tModel:m\n{T}\tTYPE_WAYPOINT\t0\t0\n"
    f"{T + 5}\tTYPE_WIFI\tn\t{A}\t-61\t2412\t{T}\n{T + 9}\tTYPE_WAYPOINT\t8\t4\n",
    f"BSS {A}(on wlan0)\n\tlast seen: 4.1s [boottime]\n\tfreq: 2412\n\tsignal: -82.00 dBm\n"
    "\tlast seen: 640 ms ago\n\tSSID: caf\\xe9\n",
    "10000022:-75,00000001:-83\n",
    json.dumps({"readings": [{"bssid": A, "rssi": -61}], "point": {"x": 1, "y": 2}, "time": 5}),
    json.dumps({"t": T, "d": "d", "l": "hall", "s": {"wifi": {A: -61}, "bluetooth": {}}}),
    json.dumps({f"net {A}": 62}),
    json.dumps(
        {
            "img_path": "plan.png",
            "survey_points": [
                {"x": 1, "y": 2, "result": {"scan_results": {A: {"signal_mbm": -6}}}}
            ],
        }
    ),
]


def levels(path: Path, options: Options) -> list[list[float]]:
    source = open_source(path, options)
    source.site()
    scans = [scan for chunk in source.scans() for scan in chunk]
    for scan in scans:
        assert parse_scan(dump_scan(scan)) == scan
    return [sorted(r.rssi for r in scan.readings if r.rssi not in UNHEARD) for scan in scans]


def check(data: bytes, folder: Path) -> None:
    (path := folder / "input").write_bytes(data)
    delimited.BLOCK = 2**20 if len(data) % 2 else 16  # Small blocks meet every seam.
    options = Options(scale=0.5 if b"_p" in data else None)
    with suppress(UserError):
        read_points(path)
    try:
        found = levels(path, options)
    except UserError:
        return
    export(open_source(path, options), table := io.BytesIO(), "long")
    (copy := folder / "copy").write_bytes(table.getvalue())
    with suppress(UserError):  # Such as a floor that only some of its points have.
        assert levels(copy, Options()) == found


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (corpus := folder / "corpus").mkdir()
        for number, seed in enumerate(SEEDS):
            (corpus / str(number)).write_text(seed)
        (corpus / "gzip").write_bytes(gzip.compress(SEEDS[0].encode()))
        options = ["-timeout=10", "-rss_limit_mb=1000", "-max_len=1000", str(corpus)]
        atheris.Setup([*sys.argv, *options], lambda data: check(data, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
