#!/usr/bin/env bash
# Prints what the lake "shipped" holds, or a lake or a replica that is made of its remote.
set -euo pipefail
export LC_ALL=C
show() { echo "\$ $*" && tarn "$@" | sort; }

tarn verify
show tables
show user list
show scan people
show scan periods --columns n --where "h >= '2024-03-01T10:30:00Z' OR y < '1970-01-01'"
show scan hourly
show scan orders --where 'id <= 6'
show scan orders --where "state = 'paid' AND placed < '2024-02-01'" --count
show scan orders --count --at 1
show get orders 300
show changes visits --from 2
show scan visits --count
show scan visits --count --at 2
show scan loads
show scan bad --columns target,line,record
for table in clicks pg_items my_items; do show scan $table; done
