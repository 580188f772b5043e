"""The programs that keep a card connected, each set to join the WPA2 network on wlan0."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.radio.rig import FREQUENCIES, running, sh, wait_for

SSID, PASSPHRASE = "survey-office", "survey-passphrase"
LOG = Path("manager.log")
BUS = "dbus-daemon --system --nofork --nopidfile"
FILES = {
    "/run/wpa.conf": f"""ctrl_interface=/run/wpa_supplicant
p2p_disabled=1
freq_list={" ".join(map(str, FREQUENCIES))}
network={{\nssid="{SSID}"\npsk="{PASSPHRASE}"\n}}""",
    f"/var/lib/iwd/{SSID}.psk": f"[Security]\nPassphrase={PASSPHRASE}",
    "/run/NetworkManager/conf.d/rig.conf": """[main]\nauth-polkit=false\ndns=none
[keyfile]\nunmanaged-devices=except:interface-name:wlan0""",
    "/run/NetworkManager/system-connections/office.nmconnection": f"""[connection]
id=office\ntype=wifi\n[wifi]\nssid={SSID}\n[wifi-security]\nkey-mgmt=wpa-psk\npsk={PASSPHRASE}
[ipv4]\nmethod=manual\naddress1=192.0.2.2/24\n[ipv6]\nmethod=disabled""",
}
COMMANDS = {
    "wpa_supplicant": ["wpa_supplicant -iwlan0 -c/run/wpa.conf"],
    # NetworkManager waits for udev, which does not run here, unless /sys is read-only.
    "NetworkManager": [
        "wpa_supplicant -u",
        "unshare -m sh -c 'mount -o remount,bind,ro /sys && exec NetworkManager --debug'",
    ],
    "iwd": ["/usr/libexec/iwd -i wlan0 -p phy0 -d"],
}
INSTALLED = [
    name for name in COMMANDS if shutil.which(name) or shutil.which(f"/usr/libexec/{name}")
]


def joined():
    """Whether the keys have been exchanged."""
    return "yes" in sh("iw dev wlan0 station dump | grep authorized || true")


@contextmanager
def manager(name):
    for path, text in FILES.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text + "\n")
        Path(path).chmod(0o600)
    with ExitStack() as stack:
        log = stack.enter_context(LOG.open("w"))
        stack.callback(sh, "ip link set wlan0 up")  # Some take it down as they end.

        def start(command):
            options = {"stdout": log, "stderr": subprocess.STDOUT}
            process = stack.enter_context(running("sh", "-c", f"exec {command}", **options))
            stack.callback(process.wait)
            stack.callback(process.terminate)

        if name != "wpa_supplicant":
            sh("rm -rf /run/dbus /run/NetworkManager/devices; mkdir /run/dbus")
            start(BUS)
            wait_for(Path("/run/dbus/system_bus_socket").exists)
        for command in COMMANDS[name]:
            start(command)
        yield
