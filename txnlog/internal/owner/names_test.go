package owner

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

var update = flag.Bool("update", false, "add new fields and operations to testdata/names.txt")

// names collects a line for each field that is stored or sent, by its place in a record or a message.
type names map[string]bool

// add walks a type. Go's own names do not show, so renaming a field or a type changes no line.
func (n names) add(t *testing.T, place string, typ reflect.Type) {
	for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice || typ.Kind() == reflect.Map {
		typ = typ.Elem()
	}
	if name, shared := sharedTypes[typ]; shared && name != place {
		n[place+" is a "+name] = true
		return
	} else if typ.Kind() != reflect.Struct || typ == reflect.TypeFor[schema.Nested]() {
		n[place] = true
		return
	}
	for f := range typ.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("cbor"), ","); {
		case !f.IsExported() || name == "-":
		case name != "":
			n.add(t, place+"."+name, f.Type)
		case f.Anonymous:
			n.add(t, place, f.Type)
		default:
			t.Errorf("%v.%s needs a cbor tag with its stored name", typ, f.Name)
		}
	}
}

// sharedTypes are listed once, under a name of their own.
var sharedTypes = map[reflect.Type]string{
	reflect.TypeFor[manifest.Table]():     "table",
	reflect.TypeFor[manifest.Edit]():      "edit",
	reflect.TypeFor[manifest.Commit]():    "commit",
	reflect.TypeFor[manifest.Block]():     "block",
	reflect.TypeFor[manifest.File]():      "file",
	reflect.TypeFor[manifest.Stream]():    "stream",
	reflect.TypeFor[manifest.FileGroup](): "filegroup",
	reflect.TypeFor[record.Epoch]():       "epoch",
	reflect.TypeFor[record.Answer[int]](): "lastanswer",
	reflect.TypeFor[wire.Header]():        "header",
	reflect.TypeFor[wire.Status]():        "status",
}

// Lakes and running processes of earlier releases depend on every line of the file, so lines may only be added.
func TestStoredAndSentNamesNeverChange(t *testing.T) {
	found := names{}
	for typ, name := range sharedTypes {
		found.add(t, name, typ)
	}
	for number, op := range ops {
		if op != nil {
			answer, _ := reflect.TypeOf(op).MethodByName("Answer")
			found[fmt.Sprintf("op%02d", number)] = true
			found.add(t, fmt.Sprintf("op%02d.request", number), answer.Type.In(4))
			found.add(t, fmt.Sprintf("op%02d.answer", number), answer.Type.Out(0))
		}
	}
	const path = "testdata/names.txt"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	added := maps.Clone(found)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if !found[line] {
			t.Fatalf("%s is gone", line)
		}
		delete(added, line)
	}
	if *update {
		err = os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Keys(found)), "\n")+"\n"), 0o666)
	} else if len(added) > 0 {
		err = fmt.Errorf("these are new: %q. If they are stored, put them behind a manifest.Feature; then run this test with -update",
			slices.Sorted(maps.Keys(added)))
	}
	if err != nil {
		t.Fatal(err)
	}
}
