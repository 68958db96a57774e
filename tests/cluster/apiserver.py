"""A real kube-apiserver with its etcd, on loopback. No pod runs."""

import secrets
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import yaml

from tests.support.cli import eventually
from tests.support.programs import conda_program


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def apiserver(folder):
    """Yields an administrator's client. `folder / "kubeconfig"` gives the same rights to Helm."""
    (clients, peers, port), token = free_ports(3), secrets.token_hex(16)
    etcd, url = f"http://127.0.0.1:{clients}", f"https://127.0.0.1:{port}"
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "key"], cwd=folder)
    kubeconfig = {
        "clusters": [{"name": "it", "cluster": {"server": url, "insecure-skip-tls-verify": True}}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }
    (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    commands = [
        [
            conda_program("etcd", "etcd"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
            f"--listen-peer-urls=http://127.0.0.1:{peers}",
        ],
        [
            conda_program("kubernetes-server", "kube-apiserver"),
            *(f"--etcd-servers={etcd}", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *(f"--secure-port={port}", "--cert-dir=certs", "--token-auth-file=tokens"),
            *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
            *(f"--service-account-issuer={url}", "--endpoint-reconciler-type=none"),
        ],
    ]
    headers = {"Authorization": f"Bearer {token}"}
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for command in commands:
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
            stack.callback(process.kill)
        client = stack.enter_context(
            httpx.Client(base_url=url, headers=headers, verify=False, trust_env=False, timeout=60)
        )

        def is_ready():
            assert process.poll() is None, (folder / "log").read_text()[-3000:]
            with suppress(httpx.TransportError):
                return client.get("/readyz").is_success

        eventually(is_ready, 240)
        yield client
