#!/usr/bin/env bash
# How the lake "shipped" and its remote, "remote", were made. They have the partitions, deletes, users and sources of format 2, and
# are never made again. It takes $POSTGRES and $MYSQL, the URLs of empty databases, and $TOPIC and $TOPIC_WITHOUT_ID, those of two
# topics "clicks" whose first partition of two has {"n":1} and {"n":2}. The second is on a broker from before Kafka 2.8.
set -euo pipefail
work=/tmp/tarn-format2
export TARN_LAKE=$work/lake
here=$(cd "$(dirname "$0")" && pwd)
rows() { printf '%s\n' "$@"; }
keep=(--set retain=36500d)

# An erase, whose purge has reached one remote and awaits the other. So the first has a checkpoint and an oldest moment.
tarn create people "${keep[@]}" --key id --schema 'id int64, name string'
rows id,name 1,one 2,two 3,three | tarn write people -
tarn backup file://$work/remote
tarn backup file://$work/away
tarn erase people --where "name = 'two'"
tarn backup file://$work/remote

# Each period, and a view by one.
tarn create periods "${keep[@]}" --key h,d,m,y --partition-by 'hour(h),day(d),month(m),year(y)' \
	--schema 'h timestamptz, d timestamp, m date, y date, n int64'
rows h,d,m,y,n 2024-03-01T10:15:00Z,2024-03-01T10:15:00,2024-03-09,2024-03-09,1 2024-03-01T10:45:00Z,2024-03-01T23:00:00,2024-03-31,2024-12-31,2 \
	1969-12-31T23:30:00Z,1969-12-31T23:30:00,1969-12-31,1969-12-31,4 | tarn write periods -
tarn compact periods
tarn view create hourly --from periods "${keep[@]}" --group-by 'hour(h)' --select 'sum(n) as n'

# Rows that move: a base file for each partition with a locator, changes over those, and a publication.
tarn create orders "${keep[@]}" --set auto-compact=false --key id --buckets 1 --partition-by 'state,month(placed)' --schema 'id int64, state string, placed date'
(echo id,state,placed; seq 300 | awk '{ print $1 "," ($1 % 3 ? "open" : "paid") ",2024-0" 1 + $1 % 2 "-15" }') | tarn write orders -
tarn compact orders
tarn publish orders
rows _op,id,state +U,1,paid -D,3, +U,4, | tarn write orders -

# Deletes without a key, from a base file and from an inline block, and expiry.
tarn create visits "${keep[@]}" --schema 'n int64, at timestamp'
(echo n,at; seq 100 | sed 's/$/,2024-03-01/') | tarn write visits -
tarn compact visits
rows n,at 7,2024-03-02 101,2024-03-02 102,1900-01-01 | tarn write visits -
tarn delete visits --where 'n = 7'
tarn alter visits --set expire-by=at --set expire-after=36500d
tarn service --once

# An epoch with a reject.
tarn create loads "${keep[@]}" --schema 'n int64'
rows n 1 two | tarn write loads - --rejects bad --stream s --epoch 1

rows reads | tarn user add reader
rows writes | tarn user add writer --write

tarn create clicks "${keep[@]}" --schema 'n int64'
tarn write clicks "$TOPIC" --once --stream with-id
tarn write clicks "$TOPIC_WITHOUT_ID" --once --stream without-id

items="CREATE TABLE items (id int PRIMARY KEY, name text); INSERT INTO items VALUES (1, 'copied')"
at=${MYSQL#*@} && port=${at#*:}
for statements in "$items" "INSERT INTO items VALUES (2, 'logged')"; do
	psql "$POSTGRES" -qc "$statements"
	mysql --no-defaults -uroot -h"${at%:*}" -P"${port%/*}" "${at#*/}" -e "$statements"
	tarn mirror "$POSTGRES" --once --name pg --prefix pg_
	tarn mirror "$MYSQL" --once --name my --prefix my_
done
tarn backup file://$work/remote

# A second moment, and then a change that the remote lacks.
rows id,name 4,four | tarn write people -
tarn backup file://$work/remote
tarn tag add people unshipped

cp -r $TARN_LAKE "$here/shipped"
cp -r $work/remote "$here/remote"
rm -rf $work "$here"/shipped/sessions "$here"/shipped/timeline/ballast "$here"/remote/.lock
