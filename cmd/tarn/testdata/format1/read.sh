#!/usr/bin/env bash
# Prints all that the lake in the current folder holds, and goes on with each thing that it had under way.
set -euo pipefail
export LC_ALL=C
rows() { printf '%s\n' "$@"; }
show() { echo "\$ $*" && tarn "$@" | sort; }
digest() { echo "\$ $*" && tarn "$@" | sort | cksum | awk '{ print $1, $2 }'; }

tarn verify
show tables
for at in first 2 3 4 5; do show scan types --at $at; done
for commit in 1 2 3 10 23; do digest scan videos --at $commit; done
digest changes videos --consumer mirror
show scan totals
digest scan events --where 'n > -3'
show scan events --where 'n = 77'

rows region,id,title,edit eu,1,late,8 eu,9999,late,8 | tarn write videos - --group meta
rows region,id,views us,2,20 | tarn write videos - --stream plays --group stats --epoch 20 --json
rows region,id,views us,2,1 | tarn write videos - || echo "claimed: $?"
tarn stream commit videos plays 22
rows n,who -1,a -2,b -4,d | tarn write events - --stream load --resume
tarn publish types >/dev/null
tarn view refresh totals
for table in types videos totals events; do tarn compact $table && tarn clean $table --retain 0s; done
show scan videos --where 'id IN (1, 2, 4, 9999, 12000)'
show scan totals
show scan events --where 'n < 0 AND n <> -3'
show scan types --at first --columns id,s,gone
tarn verify
