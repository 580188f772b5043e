"""What this process may do to a radio, and how a user gets more."""

import shlex
import sys
from pathlib import Path

CAP_NET_ADMIN, CAP_NET_RAW = 12, 13


def _has(capability: int) -> bool:
    status = Path("/proc/self/status").read_text()
    return bool(int(status.partition("CapEff:")[2].split()[0], 16) >> capability & 1)


def may_scan() -> bool:
    return _has(CAP_NET_ADMIN)


def may_monitor() -> bool:
    return _has(CAP_NET_ADMIN) and _has(CAP_NET_RAW)


def own_command() -> str:
    """This program by its full path, as sudo does not look into a virtual environment."""
    script = Path(sys.argv[0]).absolute()
    return shlex.join([str(script)] if script.name == "agent" else [sys.executable, "-m", "agent"])


def with_sudo() -> str:
    return f"sudo {own_command()} {shlex.join(sys.argv[1:])}".strip()


def without_root() -> str:
    """A command that gives this one process the two capabilities, and no other part of root."""
    capabilities = "+net_admin,+net_raw"
    return (
        "sudo setpriv --reuid=$(id -u) --regid=$(id -g) --init-groups"
        f" --inh-caps={capabilities} --ambient-caps={capabilities}"
        f' env HOME="$HOME" {own_command()} scan'
    )
