package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/testserver"
)

// printIceberg prints the Iceberg tables that it is given as folders, or as a catalog's URL, with a blank line after each.
const printIceberg = `
import os, sys
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable
s3 = {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": os.environ["AWS_REGION"],
      "s3.access-key-id": os.environ["AWS_ACCESS_KEY_ID"], "s3.secret-access-key": os.environ["AWS_SECRET_ACCESS_KEY"]}
for at in sys.argv[1:]:
    t = RestCatalog("lake", uri=at, **s3).load_table("tarn.t") if at.startswith("http:") else StaticTable.from_metadata(at, s3)
    print("id,n")
    for row in t.scan().to_arrow().to_pylist():
        print(f"{row['id']},{row['n']}")
    print()
`

func (s session) sameLines(what, got, want string) {
	s.Helper()
	sorted := func(text string) []string { return slices.Sorted(strings.FieldsSeq(text)) }
	if got, want := sorted(got), sorted(want); !slices.Equal(got, want) {
		s.Fatalf("%s: %d lines, which are not the %d that are wanted", what, len(got), len(want))
	}
}

func (s session) icebergHas(python, want string, places ...string) {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), python, append([]string{"-c", printIceberg}, places...)...)
	cmd.Stderr = s.Output()
	out, err := cmd.Output()
	s.must(err)
	tables := strings.Split(string(out), "\n\n")
	for i, place := range places {
		s.sameLines("PyIceberg at "+place, tables[i], want)
	}
}

func TestALakeOutlivesItsMachineInARealBucket(t *testing.T) {
	const url = "s3://lakes/shop"
	python := os.Getenv("TARN_PYTHON")
	if python == "" {
		t.Skip("TARN_PYTHON does not name a Python with PyIceberg")
	}
	server, err := testserver.MinIO()
	if errors.Is(err, testserver.ErrNoPrograms) {
		t.Skip(err)
	}
	s, replica := session{t, t.TempDir()}, session{t, url}
	s.must(err)
	defer server.Close()
	for name, value := range server.MinIOEnv() {
		t.Setenv(name, value)
	}
	t.Setenv("TARN_CACHE", t.TempDir())

	s.run("", "create", "t", "--schema", "id int64, n int32", "--key", "id")
	s.run(manyRows(20_000), "write", "t", "-")
	s.run("", "compact", "t")
	s.run("id,n\n7,-7\n", "write", "t", "-")
	s.run("", "publish", "t")
	published := s.run("", "scan", "t")
	s.run("", "backup", url)

	// The shipper is killed among commits, once it has shipped some of them.
	shipper := s.start("service", "--replicate", url)
	writer := s.start("write", "t", "-", "--commit-every", "1", "--stream", "clicks", "--json")
	writer.send("id,n\n")
	commits := 0
	commit := func() {
		commits++
		writer.send(fmt.Sprintf("%d,%d\n", commits*3, -commits))
		_, err := writer.stdout.ReadString('\n')
		s.must(err)
	}
	for commit(); replica.run("", "scan", "t", "--where", "id = 15 AND n < 0", "--count") == "0\n"; time.Sleep(50 * time.Millisecond) {
		for range 5 {
			commit()
		}
	}
	s.must(shipper.cmd.Process.Kill())
	shipper.ends(-1, "")
	commit() // this one is lost
	s.must(writer.stdin.Close())
	writer.ends(0, "")

	// The old lake says what the remote's last moment was, and is then gone.
	kept := strings.TrimSpace(replica.run("", "scan", "t", "--where", "n < 0 AND id != 7", "--count"))
	var shipped int
	_, err = fmt.Sscan(kept, &shipped)
	if s.must(err); shipped < 5 || shipped >= commits {
		t.Fatalf("%d of %d commits were shipped", shipped, commits)
	}
	last := fmt.Sprint(2 + shipped)
	rows, changes := s.run("", "scan", "t", "--at", last), s.run("", "changes", "t", "--from", "1", "--to", last)
	s.must(os.RemoveAll(s.lake))

	s.matches(replica.run("", "describe", "t"), `iceberg +s3://lakes/shop/iceberg/t\n`)
	catalog := replica.start("service", "--iceberg", "127.0.0.1:0")
	line, err := catalog.stderr.ReadString('\n')
	s.must(err)
	s.matches(line, "^serving iceberg at http:")
	places := []string{url + "/iceberg/t", strings.Fields(line)[3]}
	s.icebergHas(python, published, places...)

	s.run("", "recover", url, s.lake)
	s.run("", "verify")
	s.sameLines("the recovered rows", s.run("", "scan", "t"), rows)
	s.sameLines("the recovered changes", s.run("", "changes", "t", "--from", "1"), changes)

	// The recovered lake takes over, and the catalog follows it.
	s.run("id,n\n-1,-1\n", "write", "t", "-")
	s.run("", "publish", "t")
	s.run("", "backup", url, "--keep", "1ms")
	s.icebergHas(python, rows+"-1,-1\n", places...)
	s.must(catalog.cmd.Process.Signal(syscall.SIGTERM))
	catalog.ends(0, "stopped")
}
