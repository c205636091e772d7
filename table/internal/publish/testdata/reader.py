"""Reads published tables with PyIceberg, for the Go tests: one JSON request a line in, one JSON answer a line out."""

import json
import os
import sys

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable

# Without a region in its own settings, PyIceberg would ask Amazon for the bucket's.
VARIABLES = {
    "s3.endpoint": "AWS_ENDPOINT_URL",
    "s3.region": "AWS_REGION",
    "s3.access-key-id": "AWS_ACCESS_KEY_ID",
    "s3.secret-access-key": "AWS_SECRET_ACCESS_KEY",
}
S3 = {setting: os.environ[name] for setting, name in VARIABLES.items() if name in os.environ}


def serve(q):
    if q.get("Path"):
        table = StaticTable.from_metadata(q["Path"], S3)
    else:
        catalog = RestCatalog("lake", uri=q["Catalog"], token=q["Token"], **S3)
        (namespace,) = catalog.list_namespaces()
        if q.get("Drop"):
            catalog.drop_table((*namespace, q["Table"]))
        table = catalog.load_table((*namespace, q["Table"]))
    scan = table.scan(row_filter=q.get("Where") or "true", snapshot_id=q.get("Snapshot") or None)
    rows = scan.to_arrow()
    with pa.ipc.new_stream(q["Output"], rows.schema) as out:
        out.write_table(rows)
    return {"Files": len(list(scan.plan_files()))}


for line in sys.stdin:
    try:
        answer = serve(json.loads(line))
    except Exception as e:
        answer = {"Error": f"{type(e).__name__}: {e}"}
    print(json.dumps(answer), flush=True)
