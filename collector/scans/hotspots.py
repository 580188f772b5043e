"""Networks that travel with a person."""

import re

HOTSPOT_NAME = re.compile(
    r"(?<![a-rt-z])iphone"  # Not within a word, as in "wifiphone", but after a possessive s.
    r"|ipad\b|androidap|androidshare|mobile ?hotspot|\bmifi|\bjetpack\b|'s phone\b"
    r"|^(samsung )?galaxy[ _-]?([asmz] ?\d|note|z |tab)|^pixel[ _-]?\d|^redmi (note )?\d|^oneplus"
    r"|^moto [ge]\b|^oppo |^xperia|^poco [a-z]\d|^huawei (p|mate ?|nova ?)\d",
    re.IGNORECASE,
)
"""The names that phones and pocket routers give themselves."""
