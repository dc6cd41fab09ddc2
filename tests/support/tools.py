"""Outside programs that tests drive. `make tools` fetches them."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.paths import ROOT

TOOLS = ROOT / ".tools"


def tool(name, folder=None, *, optional=False):
    """The path of a program, from .tools/FOLDER if one is given, else from anywhere in .tools or on PATH."""
    folders = [*TOOLS.glob(f"{folder or '*'}/bin"), *TOOLS.glob(f"{folder or '*'}/usr/bin")]
    path = shutil.which(name, path=os.pathsep.join(map(str, sorted(folders)))) or (not folder and shutil.which(name))
    if not path:
        stop = pytest.fail if os.environ.get("CI") and not optional else pytest.skip
        stop(f"{name} is missing: run `make tools`")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, timeout_seconds=90):
    """The first true result of `check`. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        try:
            if result := check():
                return result
        except OSError:
            pass
        time.sleep(0.1)
    pytest.fail(f"still not true after {timeout_seconds} s")


@contextmanager
def running(command, log_path, **options):
    """A process that lasts as long as the block, with its output in a file."""
    with log_path.open("ab") as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
