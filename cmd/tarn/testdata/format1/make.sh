#!/usr/bin/env bash
# How the lakes beside this file were made, by the first tarn of format 1. They are never made again: a new
# format gets a folder of its own.
set -euo pipefail
export TARN_LAKE=/tmp/lake
here=$(cd "$(dirname "$0")" && pwd)
rows() { printf '%s\n' "$@"; }
keep=(--set retain=36500d)

# Every type, in inline blocks and a base file, across schema changes, a restore and a publication.
tarn create types "${keep[@]}" --key id --schema 'id int32, b bool, n int64, f float32, d float64, small decimal(9,2),
	wide decimal(38,4), s string, raw binary, day date, local timestamp, instant timestamptz, doc json, gone int64'
rows id,b,n,f,d,small,wide,s,raw,day,local,instant,doc,gone \
	'1,true,-5,0.5,NaN,-19.99,1234567890123456789012.3456,"a,b",AAH/,2024-03-01,2024-03-01T10:00:00.5,1969-12-31T23:59:59Z,"{""k"":[1]}",7' \
	'2,,,,,,,"",,,,,,' | tarn write types -
tarn compact types
tarn tag add types first
tarn alter types --rename s=text --drop gone --widen 'id int64' --widen 'f float64' --add 'late string'
rows id,late 2,hi 5000000000,far | tarn write types -
tarn delete types --where 'id = 1'
tarn restore types --to 3
tarn publish types

# Groups, tombstones, partitions, growth, an overwrite, and a stream in each state.
tarn create videos "${keep[@]}" --key region,id --partition-by region --group meta=title@edit --group stats=views \
	--aggregate views=sum --schema 'region string, id int64, title string, edit int64, views int64'
(echo region,id,title,edit,views; seq 4000 | awk '{ print ($1 % 2 ? "eu" : "us") "," $1 ",episode " $1 ",1," $1 % 7 }') | tarn write videos -
rows _op,region,id,edit -D,eu,1,9 -D,eu,9999,9 | tarn write videos -
tarn grow videos
tarn view create totals --from videos "${keep[@]}" --group-by region --select 'count(*) as n, sum(views) as views, max(views) as most'
tarn consumer ack videos mirror 1
rows region,id,title,edit,views xx,1,only,1,1 | tarn write videos - --overwrite --where "region = 'xx'"
for n in $(seq 20); do rows region,id,views us,2,"$n" | tarn write videos - --stream plays --group stats --claim --epoch "$n" --state "offset-$n"; done
rows region,id,views us,4,100 | tarn write videos - --stream plays --group stats --epoch 21 --prepare
(echo region,id,views; seq 2 2 12000 | sed 's/.*/us,&,1/') | tarn write videos - --stream plays --group stats --epoch 22 --prepare

# No key: clustered files with bloom filters, and a load that can be resumed. A second process leaves its answers.
tarn create events "${keep[@]}" --schema 'n int64, who string' --set cluster-by=who --set bloom=n
(echo n,who; seq 3000 | awk '{ print $1 ",user" $1 % 50 }') | tarn write events -
tarn compact events
tarn changes events --follow --from 1 >/dev/null &
sleep 1
rows n,who -1,a -2,b | tarn write events - --stream load --resume
kill $! && wait
tarn create dropped --schema 'n int64' && tarn drop dropped
cp -r $TARN_LAKE "$here/closed"

# The same, with a commit that is only in the log of a writer that was killed.
(rows n,who -3,c; sleep 2) | tarn write events - --commit-every 1 &
sleep 1 && kill -KILL $! && sleep 1
cp -r $TARN_LAKE "$here/killed"
rm -rf $TARN_LAKE "$here"/*/sessions "$here"/*/timeline/ballast
