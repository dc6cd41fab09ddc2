#!/usr/bin/env bash
# What building the image takes with no Docker engine and no registry: buildah, and a Debian root file system with
# Python to stand in for the base image. Also Compose, to check its file. Needs root.
set -euo pipefail
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools

[ -x "$tools/compose/bin/docker-compose" ] ||
  micromamba create --quiet --yes --prefix "$tools/compose" --channel conda-forge docker-compose

if ! command -v buildah >/dev/null || ! command -v mmdebstrap >/dev/null; then
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install buildah mmdebstrap
fi

if [ ! -f "$tools/image/base.tar" ]; then
  mkdir -p "$tools/image"
  # shellcheck disable=SC2016  # apt expands the field, not the shell
  archive=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
  mmdebstrap --quiet --variant=essential --include=python3,python3-venv,ca-certificates,libstdc++6 \
    bookworm "$tools/image/partial.tar" "deb $archive bookworm main"
  mv "$tools/image/partial.tar" "$tools/image/base.tar"
fi
