#!/usr/bin/env bash
# How the lake "schemas" beside this file was made. It has every feature of types and of the catalog, and is never made again.
set -euo pipefail
export TARN_LAKE=/tmp/lake
here=$(cd "$(dirname "$0")" && pwd)
rows() { printf '%s\n' "$@"; }
keep=(--set retain=36500d)

# The new types in a base file, a log file and inline blocks, across changes of fields and a column with a default.
tarn create events "${keep[@]}" --key id --schema 'id uuid, at time, tags list<string>, counts map<string,int64>,
	who struct<name string, old int32, geo struct<lat float64>>, items list<struct<sku string, qty int32>>'
event() {
	awk -v name="$1" '{ printf "{\"id\":\"%032x\",\"at\":\"10:00:%02d\",\"tags\":[\"t%d\",null],\"counts\":{\"k\":%d},", $1, $1 % 60, $1, $1
		printf "\"who\":{\"%s\":\"n%d\",\"geo\":{\"lat\":%d.5}},\"items\":[{\"qty\":%d}]}\n", name, $1, $1, $1 }'
}
seq 100 | event name | tarn write events - --format jsonl
tarn compact events
tarn alter events --rename who.name=login --drop who.old --add 'who.age int32' --widen 'items.qty int64' --add 'level int32 default 7'
seq 90 4000 | event login | tarn write events - --format jsonl
rows '{"id":"00000000000000000000000000000001","tags":[],"who":null,"level":null}' \
	'{"id":"00000000000000000000000000000002","tags":null,"who":{"age":3},"items":[null,{"sku":"x"}]}' | tarn write events - --format jsonl

# A sum of decimals, an added group, and a conversion over a tombstone and a prepared epoch.
tarn create accounts "${keep[@]}" --key id --group meta=code@version --group money=total --aggregate total=sum \
	--schema 'id int64, code string, version int32, total decimal(9,2)'
rows id,code,version,total 1,10,1,0.10 1,11,2,0.20 2,20,1,5 | tarn write accounts -
rows _op,id,version -D,3,9 | tarn write accounts -
rows id,code,version 4,40,1 | tarn write accounts - --stream s --epoch 1 --prepare
tarn alter accounts --convert 'code int64' --convert 'version decimal(9,1)'
tarn alter accounts --add-group 'model@scored int64' --add 'risk float64 default 0.5'
rows id,scored 2,1 | tarn write accounts - --group model

# One transaction over several tables, which renames one and makes a plain view.
tarn sql "BEGIN;
	CREATE TABLE notes (id BIGINT PRIMARY KEY, text VARCHAR);
	INSERT INTO notes VALUES (1, 'opened');
	INSERT INTO accounts (id, total) VALUES (1, 1.00);
	ALTER TABLE accounts RENAME TO ledger;
	CREATE VIEW noted AS SELECT id, total, text FROM ledger JOIN notes USING (id);
	COMMIT"

cp -r $TARN_LAKE "$here/schemas"
rm -rf $TARN_LAKE "$here"/schemas/sessions "$here"/schemas/timeline/ballast
