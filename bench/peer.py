"""Runs the `videos` workload on one peer and prints a JSON line.

    peer.py ENGINE WORKLOAD_DIR [CAP_SECONDS]
    peer.py duckdbtext FILE                     loads a CSV or JSON Lines file of videos into DuckDB
    peer.py arrownested FILE                    scans the events of an Arrow stream, once they are in Parquet

Every peer keeps its default durability. A phase stops at the cap and reports the rate of what it
finished; the result is checked against expect.json whenever all 50 commits went in.

Each environment is made by `micromamba create -y -p PEERS/NAME -c conda-forge PACKAGES`:

    NAME    ENGINES                              PACKAGES
    duckdb  duckdb, duckdbmerge, duckdbreplace,  python=3.13 pyiceberg pyarrow sqlalchemy python-duckdb numpy
            iceberg, parquetfloor, arrowfloor
    delta   delta                                python=3.11 deltalake=0.18.2 pyarrow numpy
    lance   lance, lanceindexed                  python=3.10 pylance=0.38.3 pyarrow numpy
"""
import importlib
import json
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq


class DuckDB:
    """A native table with a primary key."""

    module = "duckdb"

    def __init__(self, home, base):
        import duckdb

        self.db = duckdb.connect(f"{home}/db")
        self.db.execute(f"create table t as from '{base}' limit 0")
        self.constrain()
        self.db.execute(f"insert into t from '{base}'; checkpoint")

    def constrain(self):
        self.db.execute("alter table t add primary key (id)")

    def upsert(self, batch):
        self.db.execute("insert or replace into t from batch")

    def scan(self, columns):
        return self.db.execute(f"select {','.join(columns or '*')} from t").to_arrow_reader(65536)

    def get(self, key):
        return self.db.execute("from t where id = ?", [key]).fetchall()

    def tidy(self, home):
        """A copy into a new file is DuckDB's way to give back the space of dead rows."""
        tidied = Path(home, "tidied")
        tidied.mkdir()
        self.db.execute(f"attach '{tidied}/copy' as fresh; copy from database db to fresh; detach fresh")
        return tidied


class DuckDBMerge(DuckDB):
    """A native table with no index, written by MERGE."""

    def constrain(self):
        pass

    def upsert(self, batch):
        self.db.execute("merge into t using batch using (id) when matched then update when not matched then insert")


class DuckDBReplace(DuckDBMerge):
    """A native table with no index, written by DELETE and INSERT in one transaction."""

    def upsert(self, batch):
        self.db.execute("begin; delete from t where id in (select id from batch); insert into t from batch; commit")


class Delta:
    module = "deltalake"

    def __init__(self, home, base):
        import deltalake

        deltalake.write_deltalake(home, pq.read_table(base))
        self.t = deltalake.DeltaTable(home)

    def upsert(self, batch):
        merge = self.t.merge(batch, "t.id = s.id", source_alias="s", target_alias="t")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def scan(self, columns):
        return self.t.to_pyarrow_dataset().to_batches(columns=columns)

    def get(self, key):
        return self.t.to_pyarrow_dataset().to_table(filter=pc.field("id") == key)

    def tidy(self, home):
        self.t.optimize.compact()
        self.t.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)
        return home


class Lance:
    module = "lance"
    indexed = False

    def __init__(self, home, base):
        import lance

        self.t = lance.write_dataset(pq.read_table(base), home + "/t")
        if self.indexed:
            self.t.create_scalar_index("id", "BTREE")

    def upsert(self, batch):
        self.t.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(batch)

    def scan(self, columns):
        return self.t.to_batches(columns=columns, batch_size=65536)

    def get(self, key):
        return self.t.to_table(filter=f"id = {key}")

    def tidy(self, home):
        self.t.optimize.compact_files(materialize_deletions_threshold=0)
        self.t.cleanup_old_versions(timedelta(0), delete_unverified=True)
        return home


class LanceIndexed(Lance):
    indexed = True


class Iceberg:
    module = "pyiceberg"

    def __init__(self, home, base):
        from pyiceberg.catalog.sql import SqlCatalog

        catalog = SqlCatalog("c", uri=f"sqlite:///{home}/c.db", warehouse=f"file://{home}")
        catalog.create_namespace("n")
        data = pq.read_table(base)
        self.t = catalog.create_table("n.t", data.schema)
        self.t.append(data)

    def upsert(self, batch):
        from pyiceberg.expressions import In

        self.t.overwrite(batch, overwrite_filter=In("id", batch["id"].to_pylist()))

    def scan(self, columns):
        return self.t.scan(selected_fields=tuple(columns or "*")).to_arrow_batch_reader()

    def get(self, key):
        return self.t.scan(row_filter=f"id = {key}").to_arrow()

    def tidy(self, home):
        """PyIceberg removes no files, so it is charged only for those of its newest snapshot."""
        live = {task.file.file_path.removeprefix("file://") for task in self.t.scan().plan_files()}
        for file in list(Path(home).rglob("*")):
            if file.is_file() and str(file) not in live:
                file.unlink()
        return home


class ParquetFloor:
    """No table at all: DuckDB reads the clean base file. The floor for a scan of Parquet."""

    module = "duckdb"

    def __init__(self, home, base):
        import duckdb

        self.db, self.base = duckdb.connect(), base

    def scan(self, columns):
        return self.db.execute(f"select {','.join(columns or '*')} from '{self.base}'").to_arrow_reader(65536)

    def group_by(self):
        return self.db.execute(f"select country, count(*), sum(views) from '{self.base}' group by country").fetchall()


class ArrowFloor(ParquetFloor):
    """The same file through Arrow's C++ reader."""

    module = "pyarrow"
    group_by = None

    def scan(self, columns):
        import pyarrow.dataset as ds

        return ds.dataset(self.base).to_batches(columns=columns)


def timed(work, items, cap):
    start, done = time.perf_counter(), 0
    for item in items:
        work(item)
        done += 1
        if time.perf_counter() - start > cap:
            break
    return done, time.perf_counter() - start


def rate(work, items, cap):
    done, took = timed(work, items, cap)
    return done / took


def once(work):
    return timed(lambda _: work(), [0], 0)[1]


def best(work):
    return min(once(work) for _ in range(3))


def totals(peer):
    seen = [(len(b), pc.sum(b["views"]).as_py() or 0) for b in peer.scan(["views"])]
    return tuple(map(sum, zip(*seen)))


def run(engine, home, data, cap):
    expect, out = json.loads((data / "expect.json").read_text()), {}
    start = time.perf_counter()
    peer = engine(home, data / "base.parquet")
    writes = hasattr(peer, "upsert")
    if writes:
        out["load_s"] = time.perf_counter() - start
        big = [pq.read_table(f) for f in sorted(data.glob("big-*"))]
        done, took = timed(peer.upsert, big, cap)
        out["upsert_rows_s"] = done * len(big[0]) / took
        if done == len(big):
            assert totals(peer) == (expect["count"], expect["views"]), "wrong result"
    out["scan2_s"] = best(lambda: sum(map(len, peer.scan(["views", "country"]))))
    out["scan20_s"] = best(lambda: sum(map(len, peer.scan(None))))
    if getattr(peer, "group_by", None):
        out["group_by_s"] = best(peer.group_by)
    if writes:
        out["get_s"] = rate(peer.get, expect["keys"], min(cap, 2))
        hot = expect["keys"][:100]
        timed(peer.get, hot, min(cap, 2))
        out["hot_get_s"] = rate(peer.get, hot * 1000, min(cap, 1))
        out["small_commits_s"] = rate(peer.upsert, [pq.read_table(f) for f in sorted(data.glob("small-*"))], cap / 6)
        rows = totals(peer)[0]
        out["bytes_per_row"] = sum(f.stat().st_size for f in Path(peer.tidy(home)).rglob("*") if f.is_file()) / rows
    return out


def load_text(home, file):
    """DuckDB is told the schema, as tarn is, and the load ends when the rows are durable."""
    import duckdb

    db = duckdb.connect(f"{home}/db")
    db.execute(f"create table t as from '{file}' limit 0")
    took = once(lambda: db.execute(f"copy t from '{file}'"))
    return {"load_s": took, "rows": db.execute("select count(*) from t").fetchone()[0]}


def scan_nested(home, file):
    """PyArrow writes the file with its defaults, and reads it in the faster of its two ways."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    clean = f"{home}/events.parquet"
    pq.write_table(pa.ipc.open_stream(file).read_all(), clean, row_group_size=1 << 17)

    def scan(columns):
        streamed = best(lambda: sum(map(len, ds.dataset(clean).to_batches(columns=columns))))
        return min(streamed, best(lambda: pq.ParquetFile(clean).read(columns=columns)))

    return {"scan_s": scan(None), "scan_field_s": scan(["views", "who.geo.country"]), "rows": pq.read_metadata(clean).num_rows}


def main(name, path, cap=30):
    engines = {c.__name__.lower(): c for c in (DuckDB, DuckDBMerge, DuckDBReplace, Delta, Lance, LanceIndexed, Iceberg, ParquetFloor, ArrowFloor)}
    engine, job = {"duckdbtext": (DuckDB, load_text), "arrownested": (ArrowFloor, scan_nested)}.get(name) or (engines[name], None)
    module = importlib.import_module(engine.module)  # before any clock starts
    with tempfile.TemporaryDirectory() as home:
        figures = job(home, path) if job else run(engine, home, Path(path), float(cap))
    print(json.dumps({"version": f"{engine.module} {module.__version__}", "figures": figures}))


main(*sys.argv[1:])
