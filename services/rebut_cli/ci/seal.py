"""An archive's envelope: a line that names the format, a salt, and the contents under AES-256-GCM.

Whoever can change an archive could otherwise forge evidence and approvals, and a public repository's artifacts can be
read by anyone.
"""

import os
import re

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import SecretStr

from rebut_shared.errors import RebutError

FORMAT = 1
HEADER = re.compile(rb"rebut-state (\d{1,4})\n")
SALT_BYTES = 32
KEY_CHARS = 32


class Seal:
    def __init__(self, key: SecretStr) -> None:
        self._key = key.get_secret_value().strip().encode()
        if len(self._key) < KEY_CHARS:
            raise RebutError(
                f"REBUT_STATE_KEY is not set, or has fewer than {KEY_CHARS} characters.",
                "Make one with `openssl rand -hex 32`, and keep it as a secret of the repository.",
            )

    def close(self, contents: bytes) -> bytes:
        header, salt = b"rebut-state %d\n" % FORMAT, os.urandom(SALT_BYTES)
        cipher, nonce = self._derive(salt)
        return header + salt + cipher.encrypt(nonce, contents, header)

    def open(self, sealed: bytes) -> bytes:
        header = HEADER.match(sealed)
        if not header:
            raise RebutError("It is not a state archive.", "Give a file that `rebut export` wrote.")
        if int(header[1]) != FORMAT:
            raise RebutError(f"It has format {int(header[1])}, and this release reads {FORMAT}.", "Upgrade Rebut.")
        body = header.end() + SALT_BYTES
        cipher, nonce = self._derive(sealed[header.end() : body])
        try:
            return cipher.decrypt(nonce, memoryview(sealed)[body:], header[0])
        except InvalidTag:
            raise RebutError(
                "It is damaged, or was sealed with another REBUT_STATE_KEY.",
                "Restore that key, or delete the artifact or cache that holds the archive and start a new run.",
            ) from None

    def _derive(self, salt: bytes) -> tuple[AESGCM, bytes]:
        material = HKDF(SHA256(), 44, salt, b"rebut-state").derive(self._key)
        return AESGCM(material[:32]), material[32:]
