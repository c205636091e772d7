#!/usr/bin/env bash
# How the lake beside this file was made, by the first tarn of format 2. It is never made again.
set -euo pipefail
export TARN_LAKE=/tmp/lake
here=$(cd "$(dirname "$0")" && pwd)
rows() { printf '%s\n' "$@"; }
for table in snapshot bootstrap truncate; do
	tarn create $table --set retain=36500d --schema 'id int64, v string, pos int64' --key id --order-by pos
done

# A floor, below which PostgreSQL's first transaction may lie.
rows '{"op":"r","after":{"id":1,"v":"copied"},"source":{"table":"t","lsn":500,"sequence":"[null,\"500\"]"}}' \
	'{"op":"c","after":{"id":2,"v":"logged"},"source":{"table":"t","lsn":510,"sequence":"[null,\"510\"]"}}' | tarn write snapshot - --position-column pos

# A bootstrap under way, whose start is in a prepared epoch.
rows '{"database":"d","table":"t","type":"insert","ts":1,"position":"b.0:1","data":{"id":1,"v":"stale"}}' | tarn write bootstrap - --position-column pos
rows '{"database":"d","table":"t","type":"bootstrap-start","ts":2,"data":{}}' \
	'{"database":"d","table":"t","type":"insert","ts":3,"position":"b.0:2","data":{"id":2,"v":"logged"}}' |
	tarn write bootstrap - --position-column pos --stream s --epoch 1 --prepare

# A truncate that was applied.
rows '{"op":"t","source":{"table":"t","file":"b.0","pos":2}}' \
	'{"op":"c","after":{"id":2,"v":"after"},"source":{"table":"t","file":"b.0","pos":3}}' | tarn write truncate - --position-column pos --apply-truncate

cp -r $TARN_LAKE "$here/closed"
rm -rf $TARN_LAKE "$here"/closed/sessions "$here"/closed/timeline/ballast
