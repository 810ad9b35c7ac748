"""Hosts as network namespaces, on a bridge of their own with no way out."""

import os
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import suppress

from tests.support import require

IP = shutil.which("ip", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))
INTERFACE = "fabric"


def ip(*words):
    return subprocess.run([IP, *map(str, words)], check=True, capture_output=True, text=True).stdout


class Hosts:
    """Hosts 0, 1, … share the file system, as the nodes of a cluster do."""

    def __init__(self, count):
        self.switch = f"wtsne-{uuid.uuid4().hex[:8]}"
        self.names = [f"{self.switch}-{number}" for number in range(count)]

    def __enter__(self):
        allowed = IP and subprocess.run([IP, "netns", "add", self.switch]).returncode == 0
        require(allowed, "making network namespaces is not allowed")
        ip("-n", self.switch, "link", "add", "name", "switch", "up", "type", "bridge")
        for number, name in enumerate(self.names):
            ip("netns", "add", name)
            peer = ["peer", "name", f"port{number}", "netns", self.switch]
            ip("-n", name, "link", "add", "name", INTERFACE, "up", "type", "veth", *peer)
            ip("-n", self.switch, "link", "set", f"port{number}", "master", "switch", "up")
            ip("-n", name, "address", "add", f"{self.address(number)}/24", "dev", INTERFACE)
            ip("-n", name, "link", "set", "lo", "up")
        return self

    def __exit__(self, *_):
        for name in (*self.names, self.switch):
            self._kill_all(name)
            ip("netns", "delete", name)

    def address(self, number):
        return f"192.0.2.{number + 1}"  # a range reserved for examples

    def prefix(self, number):
        return [IP, "netns", "exec", self.names[number]]

    def python(self, number, *arguments, **options):
        command = [*self.prefix(number), sys.executable, "-m", *map(str, arguments)]
        return subprocess.Popen(command, **{"stderr": subprocess.DEVNULL, "text": True, **options})

    def connect(self, number, connected):
        """Take a host off the bridge, or put it back. Its packets vanish without a word."""
        place = ["master", "switch"] if connected else ["nomaster"]
        ip("-n", self.switch, "link", "set", f"port{number}", *place)

    def bytes_sent(self, number):
        counter = f"/sys/class/net/{INTERFACE}/statistics/tx_bytes"
        return int(ip("netns", "exec", self.names[number], "cat", counter))

    def _kill_all(self, name):
        for pid in ip("netns", "pids", name).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
