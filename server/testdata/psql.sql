\pset format unaligned
\l
\dn
\dt
\dv
\di
\d orders
\d+ orders
\d+ recent
\sv recent
\du
\dx
\df
\copy orders (id, day, state) from stdin csv
2,2024-03-02,"a,b"
\.
\copy (select * from orders order by id) to stdout csv header
select total from orders where id = $1 and day = $2 \bind 1 2024-03-01 \g
select count(*), max(total), 1 + 1, id::text, state as "S" from orders group by id, state \gdesc
\set FETCH_COUNT 1
select id from orders order by 1;
