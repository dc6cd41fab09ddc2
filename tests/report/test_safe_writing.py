"""Every command that writes a file leaves the earlier one whole if it fails."""

import errno
import os
import resource
import stat
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ptu_agent.cli.main import app
from ptu_agent.cli.options import write_result
from ptu_agent.errors import UserError
from tests.history.test_migration import in_a_child
from tests.report.estates import HOUR, MONDAY, ptus
from tests.support.agent import estate_of


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out").mkdir()
    path = tmp_path / "out" / "report.md"
    path.write_text("earlier")
    return path


def refuse(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("is_folder_writable", [True, False])
def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(earlier, is_folder_writable):
    def write_on_a_full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
        with pytest.raises(UserError, match="Cannot write"):
            write_result("x" * 1000, earlier)

    earlier.parent.chmod(0o700 if is_folder_writable else 0o500)
    assert in_a_child(write_on_a_full_disk) == 0
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize("command", ["report", "export"])
def test_commands_write_in_that_way(command, earlier, rig, monkeypatch):
    agent = rig(estate_of(ptus("a")), now_minute=MONDAY + HOUR, backfill="6h")
    agent.collect()
    monkeypatch.setattr("ptu_agent.cli.startup.now_minute", lambda: agent.clock.minute)
    monkeypatch.setattr(os, "fsync", refuse(errno.ENOSPC))
    assert CliRunner().invoke(app, [command, "--output", str(earlier)]).exit_code != 0
    assert earlier.read_text() == "earlier"


def test_a_symlink_stays_one_and_the_file_keeps_its_permissions(earlier, tmp_path):
    link = tmp_path / "latest"
    link.symlink_to(earlier)
    earlier.chmod(0o640)
    write_result("new", link)
    assert (link.is_symlink(), earlier.read_text(), stat.S_IMODE(earlier.stat().st_mode)) == (True, "new\n", 0o640)


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_result("new", pipe)
        assert (reader.read(), pipe.is_fifo()) == ("new\n", True)


def test_dev_stdout_is_added_to_even_where_it_is_a_file(capfd):
    os.write(1, b"before\n")
    write_result("new", Path("/dev/stdout"))
    assert capfd.readouterr().out == "before\nnew\n"


@pytest.mark.parametrize("text", ["new", "longer than the earlier one"])
def test_a_file_that_is_mounted_by_itself_is_written_over(earlier, monkeypatch, text):
    monkeypatch.setattr(Path, "replace", refuse(errno.EBUSY))
    write_result(text, earlier)
    assert [path.read_text() for path in earlier.parent.iterdir()] == [f"{text}\n"]
