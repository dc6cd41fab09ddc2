#!/usr/bin/env bash
# Debian's Alertmanager reads its default templates from one fixed folder, even when it is only unpacked.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=/usr/share/prometheus/alertmanager

[ -f "$folder/default.tmpl" ] && exit
"$here/prometheus.sh"
install -D -m 644 -t "$folder" "$here/../../.tools/prometheus2$folder"/*.tmpl ||
  echo "Run $0 as root to fill $folder. Until then, tests that start Alertmanager are skipped." >&2
