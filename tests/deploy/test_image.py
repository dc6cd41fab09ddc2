"""The Dockerfile, built by buildah on a Debian root file system that stands in for the Python image."""

import json
import os
import ssl
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.deploy import assert_is_the_demo_page, clone_head, run
from tests.support.paths import ROOT
from tests.support.tools import TOOLS, tool

BASE = TOOLS / "image" / "base.tar"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    program, folder = tool("buildah"), tmp_path_factory.mktemp("image")
    if not os.environ.get("CI") and not (BASE.exists() and os.geteuid() == 0):
        pytest.skip("building the image needs root, and the base from `make tools`")
    storage = (f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs")
    buildah = partial(run, program, *storage, env={**os.environ, "BUILDAH_ISOLATION": "chroot"})
    bundle = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    try:
        buildah("from", "--name=base", "scratch")
        buildah("add", "base", BASE, "/")
        buildah("commit", "--rm", "base", "base")
        buildah(
            "build",
            "--pull-never",
            "--build-arg=BASE=localhost/base",
            f"--secret=id=ca-bundle,src={bundle}",
            "--tag=ptu-agent",
            clone_head(folder / "source"),
        )
        buildah("from", "--pull-never", "--name=agent", "localhost/ptu-agent")
        yield SimpleNamespace(
            buildah=buildah,
            config=json.loads(buildah("inspect", "--type=image", "ptu-agent").stdout)["OCIv1"]["config"],
            root=Path(buildah("mount", "agent").stdout.strip()),
        )
    finally:
        buildah("rm", "--all")
        buildah("rmi", "--all", "--force")


def change_times(root):
    """Folders count too, so a file that was made and then removed shows."""
    return {path: path.lstat().st_ctime_ns for path in root.rglob("*")}


@pytest.mark.slow
def test_the_demo_runs_as_the_images_user_and_writes_only_to_its_volume(image, tmp_path):
    volume = tmp_path / "volume"
    # As an engine does with a new volume, it takes the owner of the folder in the image.
    run("cp", "--archive", image.root / "var/lib/ptu-agent", volume)
    inside = partial(image.buildah, "run", f"--volume={volume}:/var/lib/ptu-agent", "agent", "--")
    assert inside("id", "-u").stdout == "10788\n"

    before = change_times(image.root)
    assert_is_the_demo_page(inside(*image.config["Entrypoint"], "demo", "--once").stdout)
    changed = {str(path.relative_to(image.root)) for path, _ in before.items() ^ change_times(image.root).items()}
    assert changed <= {"run"}  # buildah makes a mount point there, as root
    assert (volume / "demo" / "history.sqlite").stat().st_uid == 10788


@pytest.mark.slow
def test_the_image_serves_on_every_interface_and_keeps_history_in_a_volume(image):
    assert image.config["Cmd"] == ["run"]
    assert "PTU_AGENT_LISTEN=0.0.0.0:10788" in image.config["Env"]
    assert list(image.config["Volumes"]) == ["/var/lib/ptu-agent"]


@pytest.mark.slow
def test_nothing_of_the_build_is_left_in_the_image(image):
    assert not (image.root / "src").exists()
    assert not (image.root / "run/secrets/ca-bundle").exists()
    assert not (image.root / "opt/ptu-agent/bin/pip").exists()


def test_the_pins_name_no_registry():
    assert "://" not in (ROOT / "requirements.txt").read_text()
