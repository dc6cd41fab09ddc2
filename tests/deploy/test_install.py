"""The package, installed away from the checkout as a user would. These fetch its dependencies."""

import sys
import venv

import pytest

from tests.support.deploy import assert_is_the_demo_page, clone_head, run

pytestmark = pytest.mark.slow


def built_wheel(source):
    """By way of the source distribution, which is thereby shown to be whole."""
    run(sys.executable, "-m", "build", source)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def git_url(source):
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", [built_wheel, git_url])
def test_the_demo_runs_from_an_installed_package(requirement, tmp_path):
    source, home = clone_head(tmp_path / "source"), tmp_path / "venv"
    venv.create(home)
    run(sys.executable, "-m", "pip", "--python", home, "install", "--no-compile", requirement(source))
    source.rename(tmp_path / "gone")
    assert_is_the_demo_page(run(home / "bin" / "ptu-agent", "demo", "--once", cwd=tmp_path).stdout)
