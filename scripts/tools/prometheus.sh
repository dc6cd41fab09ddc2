#!/usr/bin/env bash
# Unpacks Debian's Prometheus, promtool and Alertmanager into .tools/. Installing them would start daemons.
set -euo pipefail
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools

# unpack SUITE FOLDER PACKAGE...: with apt state of its own, so that it needs no root and changes nothing outside.
unpack() {
  local suite=$1 folder=$tools/$2 work archive
  shift 2
  [ -d "$folder" ] && return
  work=$(mktemp -d)
  # shellcheck disable=SC2016  # apt expands the field, not the shell
  archive=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') || return
  mkdir -p "$work/lists/partial" "$work/cache" "$work/parts" "$tools"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main" >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$work/sources.list" -o "Dir::Etc::sourceparts=$work/parts"
    -o "Dir::State::lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work/cache"
    -o "APT::Sandbox::User=$(id -un)")
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" download "$@") || return
  for package in "$work"/*.deb; do dpkg-deb -x "$package" "$work/root" || return; done
  mv "$work/root" "$folder"
  rm -rf "$work"
}

unpack bookworm prometheus2 prometheus prometheus-alertmanager
# sid moves, so version 2 is the stable gate and version 3 is tested where it can be had.
unpack sid prometheus3 prometheus promtool || echo "Prometheus 3 could not be fetched; its tests will be skipped." >&2
