#!/usr/bin/env bash
# Puts Helm 3 and 4, kubectl, kube-apiserver and etcd from conda-forge into .tools/.
set -euo pipefail
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools

# fetch FOLDER PROGRAM PACKAGE...
fetch() {
  local folder=$tools/$1 program=$2
  shift 2
  [ -x "$folder/bin/$program" ] || micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$@"
}

fetch kubernetes kube-apiserver kubernetes-server kubernetes-client etcd
fetch helm3 helm kubernetes-helm=3
fetch helm4 helm kubernetes-helm=4
