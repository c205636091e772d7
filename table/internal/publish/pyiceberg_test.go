package publish_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/tarnlake/tarn/table"
)

// python is a running testdata/reader.py.
type python struct {
	t       *testing.T
	in      *json.Encoder
	out     *json.Decoder
	scratch string
}

type request struct {
	Catalog, Token, Table string
	Path                  string // in place of those: a metadata file, or a table's folder
	Where                 string
	Snapshot              int64
	Drop                  bool
	Output                string
}

func startPython(t *testing.T) python {
	path := os.Getenv("TARN_PYTHON")
	if path == "" {
		t.Skip("TARN_PYTHON does not name a Python with PyIceberg")
	}
	cmd := exec.Command(path, "testdata/reader.py")
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	ok(t, err)
	out, err := cmd.StdoutPipe()
	ok(t, err)
	ok(t, cmd.Start())
	t.Cleanup(func() { ok(t, errors.Join(in.Close(), cmd.Wait())) })
	return python{t, json.NewEncoder(in), json.NewDecoder(out), filepath.Join(t.TempDir(), "rows.arrow")}
}

// PyIceberg's filters give dates, times and UUIDs as plain strings.
var typedLiteral = regexp.MustCompile(`(?:DATE|TIMESTAMP|TIME|UUID) ('[^']*')`)

// read returns the rows, and how many data files were not pruned.
func (p python) read(q request) (rows []string, files int, err error) {
	q.Output = p.scratch
	q.Where = typedLiteral.ReplaceAllStringFunc(q.Where, func(literal string) string {
		return strings.Replace(typedLiteral.ReplaceAllString(literal, "$1"), " ", "T", 1)
	})
	var answer struct {
		Files int
		Error string
	}
	if err := errors.Join(p.in.Encode(q), p.out.Decode(&answer)); err != nil {
		return nil, 0, err
	}
	if answer.Error != "" {
		return nil, 0, errors.New(answer.Error)
	}
	file, err := os.Open(p.scratch)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	batches, err := ipc.NewReader(file)
	if err != nil {
		return nil, 0, err
	}
	defer batches.Release()
	for batches.Next() {
		rows = appendRows(rows, batches.RecordBatch())
	}
	return rows, answer.Files, batches.Err()
}

func (p python) finds(what string, q request, want []string) (files int) {
	p.t.Helper()
	got, files, err := p.read(q)
	ok(p.t, err)
	same(p.t, what, got, want)
	return files
}

// through reads by way of a catalog whose token is "secret".
func (p python) through(catalog string) reader {
	return func(name, where string) ([]string, error) {
		rows, _, err := p.read(request{Catalog: catalog, Token: "secret", Table: name, Where: where})
		return rows, err
	}
}

func TestPyIcebergReturnsTarnsRows(t *testing.T) {
	t.Parallel()
	p := startPython(t)
	compareAll(t, true, func(lake *table.Lake) reader { return p.through(serve(t, lake, "127.0.0.1:0", "secret")) })
}

func TestPyIcebergNeedsNoServerPrunesAndIsRefused(t *testing.T) {
	t.Parallel()
	p, lake := startPython(t), quietLake(t)
	s := create(t, lake, "t", "part int32, id int64, n int64", table.Spec{Key: []string{"part", "id"}, PartitionBy: []string{"part"}})
	s.write("part,id,n", series("#,1,#0", 0, 8, 1))
	first, then := s.publish(), s.rows("")
	s.write("part,id,n", "3,1,-1")
	s.alter(table.RenameColumn("n", "m"))
	second := s.publish()

	folder := filepath.Dir(filepath.Dir(second.Metadata))
	p.finds("by the version hint", request{Path: folder}, s.rows(""))
	p.finds("by an earlier metadata file", request{Path: first.Metadata}, then)
	p.finds("at an earlier snapshot", request{Path: second.Metadata, Snapshot: first.Snapshot}, then)
	for _, where := range []string{"part = 5", "m = 50"} {
		if files := p.finds(where, request{Path: folder, Where: where}, s.rows(where)); files != 1 {
			t.Errorf("%s reads %d files, and needs one", where, files)
		}
	}

	url := serve(t, lake, "127.0.0.1:0", "secret")
	for exception, q := range map[string]request{
		"UnauthorizedError": {Catalog: url, Token: "guess", Table: "t"},
		"ForbiddenError":    {Catalog: url, Token: "secret", Table: "t", Drop: true},
		"NoSuchTableError":  {Catalog: url, Token: "secret", Table: "other"},
	} {
		if _, _, err := p.read(q); err == nil || !strings.HasPrefix(err.Error(), exception) {
			t.Errorf("got %v, and want a %s", err, exception)
		}
	}
}
