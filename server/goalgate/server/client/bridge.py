"""`goalgate lsp`, `acp` and `rpc`: join the standard streams to the server."""

import contextlib
import os
import socket
import stat
import sys
import threading

from goalgate.engine.config.home import Home
from goalgate.protocol.errors import Refused
from goalgate.server.client.connect import connect
from goalgate.server.rendezvous import END

_CHUNK = 1 << 16
_LOST = "goalgate: the connection to the server was lost. Sessions are stored; connect again."
_AWAIT_EXIT_CODE = """trap 'exit 130' INT; read -r last <&3
case $last in ?[0-9]) exit "${last#?}";; esac; echo "$1" >&2; exit 1"""


def bridge(dialect: str, interactive: bool) -> int:
    try:
        # The server cannot wait on a file, and a script's `rpc` must mark the end of its input.
        hands_over = dialect != "rpc" and _is_pipe(0) and _is_pipe(1)
        connection = connect(
            Home.from_environment(os.environ), dialect, interactive, hands_over_pipes=hands_over
        )
        if hands_over:
            _hand_over(connection, dialect)
        threading.Thread(target=_copy_input, args=(connection, dialect), daemon=True).start()
        return _copy_output(connection)
    except (Refused, PermissionError) as refusal:
        print(f"goalgate: {refusal}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _is_pipe(descriptor: int) -> bool:
    return stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)


def _hand_over(connection: socket.socket, dialect: str) -> None:
    """The server then talks to the editor itself. A shell waits here, in a tenth of a Python's memory."""
    with contextlib.suppress(ConnectionError):  # the shell says so
        socket.send_fds(connection, [b"\n"], [0, 1])
    os.dup2(connection.fileno(), 3)
    os.set_inheritable(3, True)
    # It gets no variables, since TMOUT would end bash's wait.
    os.execve("/bin/sh", ["sh", "-c", _AWAIT_EXIT_CODE, f"goalgate {dialect}", _LOST], {})


def _copy_input(connection: socket.socket, dialect: str) -> None:
    with contextlib.suppress(OSError):
        while chunk := os.read(0, _CHUNK):
            connection.sendall(chunk)
        if dialect == "rpc":
            connection.sendall(b"\n" + END + b"\n")
        else:
            connection.shutdown(socket.SHUT_WR)


def _copy_output(connection: socket.socket) -> int:
    with contextlib.suppress(ConnectionResetError):
        while chunk := connection.recv(_CHUNK):
            output, ended, code = chunk.partition(END)
            try:
                while output:
                    output = output[os.write(1, output) :]
            except BrokenPipeError:
                return 1
            if ended:
                return int(code or connection.recv(1) or b"1")
    print(_LOST, file=sys.stderr)
    return 1
