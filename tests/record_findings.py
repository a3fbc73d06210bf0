"""Record the named cases of fixtures/tools.toml by running their tools, which must be on the PATH."""

import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from support.recordings import CASES, WORKSPACE, recording, unpack_project

LIBRARY_ROOT = re.compile(r"(?:/[\w.@+-]+)+?(?=/(?:lib/python3|node_modules/|src/(?:runtime|testing)/))")


def record(name):
    case = CASES[name]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        unpack_project(name, folder)
        ran = subprocess.run(
            case["command"], shell=True, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert ran.returncode not in (0, 126, 127), ran.stdout
        text = next(folder.glob(case["report"])).read_text() if "report" in case else ran.stdout.decode()
    # Nothing of the recording machine stays.
    text = text.replace(str(folder), WORKSPACE).replace(os.path.relpath("/", folder) + "/", "/")
    text = LIBRARY_ROOT.sub("/opt/tools", text).replace(socket.gethostname(), "host")
    recording(name).write_text(re.sub(r"(?s)<properties>.*?</properties>", "<properties/>", text))


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        record(name)
