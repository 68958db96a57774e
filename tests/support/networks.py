"""Where a cluster's processes live. Each has an address of its own, and so keeps the ports of its container."""

import os
import random
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

IP = shutil.which("ip", path=f"{os.defpath}:/usr/sbin:/sbin") or "ip"
NOBODY = "02:00:00:00:00:00"


class Loopback:
    def __init__(self):
        chance = random.SystemRandom()
        network = f"127.{chance.randrange(1, 255)}.{chance.randrange(256)}"
        self.addresses = [f"{network}.{host}" for host in range(1, 255)]

    def add_host(self):
        return self.addresses.pop(0)

    def launcher(self, address):
        return []


class Namespaces(ExitStack):
    """A network namespace for each host, joined by a bridge in this process's, which must be new: `unshare -rn`."""

    HUB = "192.0.2.1"

    def __init__(self):
        super().__init__()
        assert not subprocess.check_output([IP, "link", "show", "up"]).strip(), "This is not a new network namespace."
        self._holders = {}
        self._ip(None, "link set lo up", "link add name hub type bridge", "link set hub up")
        self._ip(None, f"address add {self.HUB}/24 dev hub", "link set hub address 02:00:00:00:00:01")

    def add_host(self):
        number, pipes = len(self._holders) + 2, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        address, link = f"192.0.2.{number}", f"host{number}"
        holder = self.enter_context(subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read -r _"], **pipes))
        assert holder.stdout.readline(), "It could not make a namespace."
        self._holders[address] = holder.pid
        self._ip(None, f"link add name {link} type veth peer name eth0 netns {holder.pid}")
        self._ip(None, f"link set {link} master hub up")
        self._ip(address, "link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up")
        return address

    def launcher(self, address):
        return ["nsenter", f"--net=/proc/{self._holders[address]}/ns/net"]

    @contextmanager
    def dropping(self, sender, receivers):
        """Meanwhile its packets to them go to a hardware address that nobody has, so neither side sees an error."""
        self._ip(sender, *(f"neighbour replace {each} lladdr {NOBODY} dev eth0 nud permanent" for each in receivers))
        try:
            yield
        finally:
            self._ip(sender, *(f"neighbour flush to {each} dev eth0 nud permanent" for each in receivers))

    def _ip(self, host, *commands):
        launcher = self.launcher(host) if host else []
        subprocess.run([*launcher, IP, "-batch", "-"], input="\n".join(commands), text=True, check=True)
