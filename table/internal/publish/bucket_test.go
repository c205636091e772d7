package publish_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/s3"
)

// startMinIO starts a store, to which it leads this process and those that it starts.
func startMinIO(t *testing.T) *testserver.Server {
	server, err := testserver.MinIO()
	if errors.Is(err, testserver.ErrNoPrograms) {
		t.Skip(err)
	}
	ok(t, err)
	t.Cleanup(func() { _ = server.Close() })
	for name, value := range server.MinIOEnv() {
		t.Setenv(name, value)
	}
	return server
}

// shipTo ships a lake, and leaves the remote only its newest moment.
func shipTo(t *testing.T, lake *table.Lake, url string) remote.Store {
	t.Helper()
	store, err := s3.Open(t.Context(), url)
	ok(t, err)
	_, err = remote.Ship(t.Context(), lake, store, remote.ShipOptions{Keep: time.Nanosecond})
	ok(t, err)
	return store
}

const aloneURL = "s3://lakes/alone"

// compareWithoutTheLake ships some tables to aloneURL and removes the lake's folder. Then it compares the answers of
// readers, which are given a replica.
func compareWithoutTheLake(t *testing.T, connect func(replica *table.Lake) []reader) {
	dir := t.TempDir()
	lake := openLake(t, dir, engine.Options{NoMaintenance: true})
	filters := []string{"", "ts >= TIMESTAMP '2024-03-02 00:00:00'", "state = 'paid'", "state IS NULL"}
	want := map[[2]string][]string{}
	for name, spec := range map[string]table.Spec{
		"plain":    {Key: []string{"id"}, Buckets: 2},
		"by_day":   {Key: []string{"id", "ts"}, PartitionBy: []string{"day(ts)"}},
		"by_state": {Key: []string{"id"}, PartitionBy: []string{"state"}},
	} {
		s := create(t, lake, name, "id int64, ts timestamp, state string", spec)
		s.write("id,ts,state", series("#,2024-03-01T10:00:00,open", 0, 600, 2), series("#,2024-03-02T10:00:00,paid", 1, 600, 2))
		s.compact()
		s.publish()
		shipTo(t, lake, aloneURL)
		s.write("_op,id,ts,state", series("+U,#,2024-03-01T10:00:00,paid", 0, 600, 10), series("+U,#,2024-03-02T10:00:00,", 1, 600, 14),
			series("-D,#,2024-03-01T10:00:00,", 0, 600, 8))
		if rows := added(t, s.publish()); rows[1] == 0 {
			t.Errorf("%s has no position deletes to test", name)
		}
		for _, where := range filters {
			want[[2]string{name, where}] = s.rows(where)
		}
	}
	store := shipTo(t, lake, aloneURL)
	ok(t, errors.Join(lake.Close(), os.RemoveAll(dir)))
	for _, read := range connect(openReplica(t, store)) {
		for query, rows := range want {
			got, err := read(query[0], query[1])
			ok(t, err)
			same(t, query[0]+" where "+query[1], got, rows)
		}
	}
}

func TestPyIcebergReadsTheBucketWithoutTheLake(t *testing.T) {
	startMinIO(t)
	p := startPython(t)
	compareWithoutTheLake(t, func(replica *table.Lake) []reader {
		url := serve(t, replica, "127.0.0.1:0", "secret")
		return []reader{p.through(url), func(name, where string) ([]string, error) {
			rows, _, err := p.read(request{Path: aloneURL + "/iceberg/" + name, Where: where})
			return rows, err
		}}
	})
}
