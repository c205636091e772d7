"""Uses a server through psycopg and SQLAlchemy, and prints what it finds."""
import datetime as dt
import sys
import uuid
from decimal import Decimal

import psycopg
import sqlalchemy as sa
from psycopg.types.json import Jsonb

url = sys.argv[1]
row = (1, True, 0.1, Decimal("-1.50"), "é'", b"\x00\\", dt.date(2024, 3, 1), dt.time(14, 5, 0, 7), dt.datetime(2024, 3, 1, 10),
       dt.datetime(2024, 3, 1, 10, tzinfo=dt.timezone(dt.timedelta(hours=2))), uuid.UUID(int=7), ["a", None, "{"], [1, 70000], {"a": [1]}, {"x": 2})
sent = row[:-2] + (Jsonb(row[-2]), Jsonb(row[-1]))

with psycopg.connect(url) as conn:
    conn.execute("""CREATE TABLE kinds (id int PRIMARY KEY, b bool, f float8, n numeric(9,2), s text, y bytea, d date, t time, ts timestamp,
        tz timestamptz, u uuid, l text[], li bigint[], j json, st struct(x int))""")
    for mark in "%s", "%t", "%b":
        conn.execute(f"INSERT INTO kinds VALUES ({', '.join([mark] * len(row))})", sent)
        for binary in False, True:
            for query in "SELECT * FROM kinds WHERE id = %s", "SELECT * FROM kinds WHERE id >= %s":
                got = conn.execute(query, [1], binary=binary).fetchone()
                assert got == row, (mark, got)
        conn.execute("DELETE FROM kinds")
    psycopg.ClientCursor(conn).execute(f"INSERT INTO kinds VALUES ({', '.join(['%s'] * len(row))})", sent)
    assert conn.execute("SELECT * FROM kinds").fetchone() == row
    conn.commit()

    cursor = conn.cursor()
    cursor.executemany("INSERT INTO kinds (id, s) VALUES (%s, %s)", [(i, str(i)) for i in range(2, 9)])
    print("executemany", cursor.rowcount, conn.info.transaction_status.name)
    with cursor.copy("COPY kinds FROM STDIN") as copy:
        copy.write_row((9,) + sent[1:])
    assert conn.execute("SELECT * FROM kinds WHERE id = 9").fetchone()[1:] == row[1:]
    with cursor.copy("COPY (SELECT id, s FROM kinds WHERE id > %s ORDER BY id) TO STDOUT", [7]) as copy:
        print("copy", list(copy.rows()))
    with conn.cursor("named") as named:
        named.execute("SELECT id FROM kinds WHERE id = ANY(%s) AND n IS DISTINCT FROM %s ORDER BY id", [[1, 2, 3, 4], Decimal("-1.495")])
        print("cursor", named.fetchmany(3), named.fetchall())
    try:
        with conn.transaction():
            conn.execute("SELECT * FROM nothing")
    except psycopg.errors.UndefinedTable:
        print("after a savepoint", conn.execute("SELECT count(*), date '2024-03-01' + %s FROM kinds", [1]).fetchone())
    conn.rollback()
    print("after a rollback", conn.execute("SELECT count(*) FROM kinds").fetchone())
    conn.execute("DROP TABLE kinds")

engine = sa.create_engine(url.replace("postgres:", "postgresql+psycopg:"))
found = sa.MetaData()
found.reflect(engine, views=True)
for name, table in sorted(found.tables.items()):
    print(name, [c.name for c in table.primary_key], [(c.name, repr(c.type), c.nullable) for c in table.columns])
inspector = sa.inspect(engine)
print(inspector.get_schema_names(), inspector.has_table("log", "public"), inspector.has_table("nothing"), inspector.get_view_definition("recent"))
orders = found.tables["orders"]
with engine.begin() as conn:
    conn.execute(orders.insert(), [{"id": i, "day": dt.date(2024, 3, 2), "tags": ["x"]} for i in (2, 3)])
    print(conn.execute(orders.update().where(orders.c.id > 1).values(total=Decimal("1.25"))).rowcount)
    print(conn.execute(sa.select(orders.c.state, sa.func.sum(orders.c.total)).group_by(orders.c.state).order_by(orders.c.state).limit(5)).all())
