#!/bin/sh
set -eu
# One long block is written 15 times faster than the default two-hour ones.
promtool tsdb create-blocks-from openmetrics --quiet --max-block-duration=744h /history/history.om /prometheus
# The default retention of 15 days would delete most of what was just loaded.
exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus \
  --storage.tsdb.retention.time=90d "$@"
