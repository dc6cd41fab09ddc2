#!/usr/bin/env bash
# Installs Chromium, for the tests of the pages and for the README's screenshot. Needs root where it is missing.
set -euo pipefail

command -v chromium >/dev/null && exit
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq install --yes --no-install-recommends chromium fonts-inter fonts-dejavu-core
