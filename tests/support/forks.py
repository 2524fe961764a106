"""Starts the server and `cca` without the cost of their imports: see `fork_server.py`.

`start` and `run` take any command, and start it the usual way unless a fork would be the same.
"""

import atexit
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

_LANG = "C.UTF-8"
_CCA = str(Path(sys.executable).with_name("cca"))
WATCHED_SERVER = str(Path(__file__).with_name("watched_server.py"))
_HAND_OVER = str(Path(__file__).with_name("hand_over"))
# The beginnings of the commands that can be forked, and the modules that they run.
_MODULES = {
    (sys.executable, "-m", "adapter.main"): "adapter.main",
    (sys.executable, "-m", "adapter.cli"): "adapter.cli",
    (_CCA,): "adapter.cli",
    (sys.executable, "-P", WATCHED_SERVER): "tests.support.watched_server",
}
# With a pid after it, this runs a command among that process's mounts.
NSENTER = ("nsenter", "-U", "-m", "--preserve-credentials", "-t")
# The test run sets this. Benchmarks use the same helpers, and must measure real starts.
enabled = False


def start(command, *, env, cwd, stdin, stdout, stderr):
    """As `subprocess.Popen`. The streams are open files."""
    if request := _request(command, env, cwd):
        return Fork(command, request, (stdin, stdout, stderr))
    return subprocess.Popen(command, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)


def run(command, *, env, cwd, input="", timeout=None, check=False):
    """As `subprocess.run`, with the output captured as text."""
    if not (request := _request(command, env, cwd)):
        options = {"input": input, "timeout": timeout, "check": check}
        return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, **options)
    with ExitStack() as stack:
        streams = [stack.enter_context(tempfile.TemporaryFile("a+")) for _ in range(3)]
        streams[0].write(input)
        streams[0].seek(0)
        process = Fork(command, request, streams)
        stack.callback(process.kill)
        process.wait(timeout)
        for stream in streams:
            stream.seek(0)
        output = [stream.read() for stream in streams[1:]]
    done = subprocess.CompletedProcess(command, process.returncode, *output)
    if check:
        done.check_returncode()
    return done


def handing_over():
    """Variables with which the programs that hooks, set-up and Claude Code start are forked too."""
    if not enabled or sys.platform != "linux":
        return {}
    return {"PYTHONPATH": _HAND_OVER, "CCA_FORK_SERVER": _fork_server()[1]}


def _request(command, env, cwd):
    """None where only a new interpreter will do, as for a variable that it reads at its start."""
    names = (name for name, value in env.items() if value != _HAND_OVER)
    changes_python = any(name.startswith(("PYTHON", "LC_", "LD_")) for name in names)
    if not enabled or sys.platform != "linux" or changes_python or env.get("LANG") != _LANG:
        return None
    words, beside = tuple(map(str, command)), None
    if words[: len(NSENTER)] == NSENTER:
        beside, words = words[len(NSENTER)], words[len(NSENTER) + 1 :]
    for beginning, module in _MODULES.items():
        if words[: len(beginning)] == beginning:
            request = {"module": module, "arguments": words[len(beginning) :], "beside": beside}
            return json.dumps(request | {"env": env, "cwd": cwd}, default=os.fspath).encode()
    return None


@cache
def _fork_server():
    """Our connection to it, and its address for other processes.

    It ends when this process does. It has no home, so nothing can be kept from one.
    """
    folder = tempfile.mkdtemp(prefix="cca-forks-", dir="/tmp")
    named = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    named.bind(address := f"{folder}/socket")
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs, named:
        sources = [theirs.fileno(), named.fileno()]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tests.support.fork_server", *map(str, sources)],
            env={"HOME": os.devnull, "LANG": _LANG, "ROOM_FOR_AN_ENVIRONMENT": " " * 30_000},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=sources,
        )
    atexit.register(lambda: (ours.close(), process.wait(), shutil.rmtree(folder)))
    return ours, address


class Fork:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, command, request, streams):
        self.args, self.returncode = command, None
        self._report, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        connection, _ = _fork_server()
        with theirs:
            socket.send_fds(connection, [request], [s.fileno() for s in (*streams, theirs)])
        pid = self._report.recv(16)
        assert pid, "The fork server has ended. Its error is in the first such test's output."
        self.pid = int(pid)

    def poll(self, timeout=0):
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._report, select.POLLIN)
            if waiting.poll(None if timeout is None else timeout * 1000):
                with self._report:
                    self.returncode = int(self._report.recv(16))
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
