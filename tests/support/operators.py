"""A NATS operator with one account, which signs credentials files as `nsc` would."""

import base64
import json
import secrets
import time

import nkeys


def _encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _key(kind):
    return nkeys.from_seed(nkeys.encode_seed(secrets.token_bytes(32), kind))


def _jwt(issuer, subject, kind, **claims):
    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "name": kind}
    body = names | {"iat": int(time.time()), "nats": {"type": kind, "version": 2, **claims}}
    signed = ".".join(_encode(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return f"{signed}.{_encode(issuer.sign(signed.encode()))}"


class Operator:
    UNLIMITED = dict.fromkeys(("subs", "data", "payload"), -1)

    def __init__(self):
        self._key, self._account = _key(nkeys.PREFIX_BYTE_OPERATOR), _key(nkeys.PREFIX_BYTE_ACCOUNT)

    def server_config(self):
        system = _key(nkeys.PREFIX_BYTE_ACCOUNT)
        limits = self.UNLIMITED | dict.fromkeys(("conn", "mem_storage", "disk_storage", "streams", "consumer"), -1)
        accounts = {
            system.public_key.decode(): _jwt(self._key, system, "account"),
            self._account.public_key.decode(): _jwt(self._key, self._account, "account", limits=limits),
        }
        return (
            f'operator: "{_jwt(self._key, self._key, "operator")}"\nsystem_account: {system.public_key.decode()}\n'
            f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts, indent=1)}\n"
        )

    def credentials(self, permissions):
        user = _key(nkeys.PREFIX_BYTE_USER)
        jwt = _jwt(
            self._account, user, "user", pub=permissions["publish"], sub=permissions["subscribe"], **self.UNLIMITED
        )
        return (
            f"-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
        )
