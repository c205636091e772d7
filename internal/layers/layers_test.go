// Package layers has only a test, which holds the direction of imports that docs/architecture.md describes.
package layers_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tarnlake/tarn/"

// layers lists folders from the top down. A package may import its own folder and those of lower layers.
var layers = [][]string{
	{"cmd", "bench"},
	{"server"},
	{"source"},
	{"table/remote"},
	{"table/format", "table/typed", "table/view", "table/sql", "table/iceberg"},
	{"table"},
	{"compaction"},
	{"scan"},
	{"mor"},
	{"txnlog"},
	{"merge"},
	{"index"},
	{"internal"},
}

// strangers are pairs that could import each other by their layers, but must know nothing of each other.
var strangers = [][2]string{{"mor", "txnlog"}, {"scan", "txnlog"}, {"txnlog", "merge"}}

func place(t *testing.T, path string) (layer int, folder string) {
	for layer, folders := range layers {
		for _, folder := range folders {
			if path == folder || strings.HasPrefix(path, folder+"/") {
				return layer, folder
			}
		}
	}
	t.Fatalf("package %s is in no layer", path)
	return 0, ""
}

func list(t *testing.T, args ...string) []string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		layer, folder := place(t, importer)
		for _, path := range paths[1:] {
			if strings.Contains(path, "cockroachdb/pebble") && folder != "txnlog" {
				t.Errorf("%s imports Pebble, which only txnlog may", importer)
			}
			if strings.Contains(path, "github.com/aws/") && importer != "table/remote/s3" {
				t.Errorf("%s imports the S3 client, which only table/remote/s3 may", importer)
			}
			imported, ours := strings.CutPrefix(path, module)
			if !ours {
				continue
			}
			below, other := place(t, imported)
			switch {
			case other == folder, imported == "internal/testserver" && folder == "bench":
			case below < layer, below == layer && strings.Contains(imported, "/internal/"):
				t.Errorf("%s imports %s, which is not below it", importer, imported)
			case layer <= 2 && (!strings.HasPrefix(imported, "table") && below > 2 || strings.Contains(imported, "/internal/")):
				t.Errorf("%s imports %s, and not only the public API", importer, imported)
			case slices.Contains(strangers, [2]string{folder, other}):
				t.Errorf("%s imports %s, of which it should know nothing", importer, imported)
			}
		}
	}
}

func TestTheLibraryLinksNeitherDuckDBNorGRPC(t *testing.T) {
	for _, path := range list(t, "-deps", module+"table", module+"table/typed", module+"table/format", module+"table/remote") {
		if strings.Contains(path, "duckdb") || strings.Contains(path, "github.com/aws/") || strings.Contains(path, "jackc") || strings.Contains(path, "go-mysql") || strings.Contains(path, "franz-go") || strings.Contains(path, "google.golang.org/grpc") {
			t.Errorf("importing the library links %s", path)
		}
	}
}

func TestTheServerNeedsDuckDBOnlyWithCgo(t *testing.T) {
	t.Setenv("CGO_ENABLED", "0")
	for _, path := range list(t, "-deps", module+"server") {
		if strings.Contains(path, "duckdb") || strings.Contains(path, "spf13") || strings.Contains(path, "github.com/aws/") {
			t.Errorf("importing the server without cgo links %s", path)
		}
	}
}
