"""On PYTHONPATH, has the fork server run the couriers, MCP servers and trial starts.

This process stays in their place, passes signals on, and ends as they do.
"""

import os
import sys


def hand_over(module, arguments):
    import json
    import signal
    import socket
    from pathlib import Path

    request = {"module": module, "arguments": arguments, "env": dict(os.environ)}
    request |= {"cwd": str(Path.cwd()), "umask": os.umask(0)}
    report, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.connect(os.environ["CCA_FORK_SERVER"])
        socket.send_fds(server, [json.dumps(request).encode()], [0, 1, 2, theirs.fileno()])
    pid = int(report.recv(16))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(pid, number))
    os._exit(int(report.recv(16)) % 256)


match sys.orig_argv[1:]:
    case ["-P", "-m", "adapter.terminal.courier" | "adapter.main" as module, *arguments]:
        hand_over(module, arguments)
    case [script, "mcp"] if script.endswith("/cca"):
        hand_over("adapter.cli", ["mcp"])
