"""What an agent and a server agree on about HTTPS.

A *pin* names a server's public key, so that an agent can trust it without an authority.
"""

import base64
import hashlib

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509 import Certificate

USE_HTTPS = 426
"""The status with which a server answers plain HTTP on its HTTPS port."""


def pin_of(certificate: Certificate) -> str:
    """The SHA-256 of the public key in Base64, as curl's ``--pinnedpubkey`` takes it."""
    key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(key).digest()).decode()
