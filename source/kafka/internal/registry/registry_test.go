package registry_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/tarnlake/tarn/source/kafka/internal/registry"
)

const proto3 = `syntax = "proto3"; `

// cases have a schema, a payload, and either its JSON or the end of an error. A schema of Protobuf starts with its syntax.
var cases = []struct{ schema, payload, want string }{
	{`{"type":"array","items":"int"}`, "\x03\x04\x02\x04\x02\x06\x00", `[1,2,3]`},
	{`{"type":"record","name":"a.Node","fields":[{"name":"next","type":["null","Node"]}]}`, "\x02\x00", `{"next":{"next":null}}`},
	{`[{"type":"record","name":"A","fields":[]},{"type":"record","name":"B","fields":[{"name":"ok","type":"boolean"}]}]`, "\x02\x01", `{"ok":true}`},
	{`{"type":"record","name":"A","fields":[{"name":"at","type":"shop.Place"}]}`, "\x02x\x02", `{"at":{"city":"x","zone":"B"}}`},
	{`{"type":"fixed","name":"D","size":2,"logicalType":"decimal","precision":4,"scale":1}`, "\xff\x00", `-25.6`},
	{`{"type":"bytes","logicalType":"big-decimal"}`, "\x06\x02\x0c\x03", `1200`},
	{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, strings.Repeat("\x11", 16), `"11111111-1111-1111-1111-111111111111"`},
	{`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, "\x01\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00", `"P1M2D"`},
	{`{"type":"long","logicalType":"timestamp-nanos"}`, "\x01", `"1969-12-31T23:59:59.999999999Z"`},
	{`{"type":"int","logicalType":"date"}`, "\x80\x80\x80\x04", `"+13453-08-13"`},
	{`{"type":"int","logicalType":"timestamp-millis"}`, "\x02", `1`},
	{`"double"`, "\x00\x00\x00\x00\x00\x00\xf0\xff", `"-Infinity"`},
	// Registries take these, although a strict parser would not.
	{`{"type":"record","name":"A","fields":[{"name":"s","type":"string","default":null,"Type":"secret"},{"name":"n","type":"int","default":"1","order":"UP"},
		{"name":"f","type":{"type":"fixed","name":"U","size":16,"logicalType":"uuid"},"default":"short"}]}`,
		"\x02x\x02" + strings.Repeat("\x00", 16), `{"s":"x","n":1,"f":"00000000-0000-0000-0000-000000000000"}`},
	{`{"type":"bytes","logicalType":"decimal","precision":2,"scale":5}`, "\x02\x01", `"AQ=="`},
	{`{"type":"bytes","logicalType":"decimal","precision":"4","scale":"1"}`, "\x02\x01", `0.1`},
	{`{"type":"record","name":"A","namespace":"a","fields":[{"name":"x","type":{"type":"enum","name":"E","namespace":"","symbols":["X"]}},
		{"name":"y","type":{"type":"enum","name":"E","symbols":["Y"]}},{"name":"z","type":{"type":"E"}}]}`, "\x00\x00\x00", `{"x":"X","y":"Y","z":"Y"}`},

	{`{"type":"int","logicalType":"time-millis"}`, "\x01", "-1 is out of range for a time of day"},
	{`"int"`, "\x80\x80\x80\x80\x10", "out of range for an int"},
	{`"string"`, "\x02\xff", "is not UTF-8"},
	{`"string"`, "\xfe\xff\xff\xff\x0f", "cut off"},
	{`["null","int"]`, "\x04", "choice 2 of only 2"},
	{`{"type":"record","name":"A","fields":[{"name":"at","type":"shop.Place"}]}`, "\x02x\x08", `field "at.zone": it has choice 4 of only 2`},
	{`{"type":"record","name":"N","fields":[{"name":"n","type":["null","N"]}]}`, strings.Repeat("\x02", 1000), "MiB long"},
	{`{"type":"record","name":"A","fields":[{"name":"at","type":"Nowhere"}]}`, "", `"Nowhere"`},
	{`{"type":"array"}`, "", "is no type of Avro's"},

	{proto3 + `message M { int32 a = 1; optional int32 b = 2; oneof c { string d = 3; bytes e = 4; } repeated sint32 f = 5; M m = 6; }`,
		"\x00\x22\x01\x00\x2a\x02\x01\x02", `{"a":0,"b":null,"d":null,"e":"AA==","f":[-1,1],"m":null}`},
	{`syntax = "proto2"; message M { optional int32 a = 1 [default = 7]; optional int32 b = 2; }`, "\x00", `{"a":7,"b":null}`},
	{proto3 + `message A {} message B { message C { map<int32, bool> m = 1; } }`, "\x04\x02\x00\x0a\x02\x08\x02\x0a\x04\x08\x01\x10\x01", `{"m":{"1":true,"2":false}}`},
	{proto3 + `import "place.proto"; message M { Place at = 1; }`, "\x00\x0a\x02\x08\x05", `{"at":{"zone":"5"}}`},
	{proto3 + `import "confluent/meta.proto"; import "confluent/type/decimal.proto";
		message M { confluent.type.Decimal d = 1 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}]; }`, "\x00\x0a\x05\x0a\x01\x05\x18\x02", `{"d":0.05}`},
	{proto3 + `import "google/type/calendar_period.proto"; import "google/type/color.proto"; import "google/type/expr.proto"; import "google/type/localized_text.proto";
		import "google/type/month.proto"; import "google/type/phone_number.proto"; import "google/type/postal_address.proto"; import "google/type/quaternion.proto";
		message M { google.type.Month m = 1; }`, "\x00\x08\x0c", `{"m":"DECEMBER"}`},

	{proto3 + `message M { int32 a = 1; }`, "\x00\x10\x01", "fields that M lacks, or has with other types; --ignore-unknown leaves them out"},
	{proto3 + `message M { int32 a = 1; }`, "\x02\x02", "names no message of that schema"},
	{proto3 + `import "google/type/date.proto"; message M { google.type.Date d = 1; }`, "\x00\x0a\x02\x08\x01", `field "d": 0001-00-00 is not a whole date`},
	{proto3 + `package google.type; message Date { string year = 1; }`, "\x00", "not the well-known type of that name"},
	{proto3 + `import "other.proto"; message M {}`, "\x00", "the schema has no reference to it"},
}

const firstID = 100

// newRegistry has the schema of each case, with references that are two deep.
func newRegistry(t testing.TB) *registry.Registry {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	to := func(name, subject string) []sr.SchemaReference {
		return []sr.SchemaReference{{Name: name, Subject: subject, Version: 1}}
	}
	fake.SeedSchema("zone", 1, 1, sr.Schema{Schema: `{"type":"enum","name":"shop.Zone","symbols":["A","B"]}`})
	fake.SeedSchema("place", 1, 2, sr.Schema{References: to("shop.Zone", "zone"),
		Schema: `{"type":"record","name":"Place","namespace":"shop","fields":[{"name":"city","type":"string"},{"name":"zone","type":"Zone"}]}`})
	fake.SeedSchema("a/zone.proto", 1, 3, sr.Schema{Type: sr.TypeProtobuf, Schema: proto3 + `enum Zone { A = 0; }`})
	fake.SeedSchema("place.proto", 1, 4, sr.Schema{Type: sr.TypeProtobuf, References: to("a/zone.proto", "a/zone.proto"),
		Schema: proto3 + `import "a/zone.proto"; message Place { Zone zone = 1; }`})
	for i, c := range cases {
		s := sr.Schema{Schema: c.schema, References: to("shop.Place", "place")}
		if strings.HasPrefix(c.schema, "syntax") {
			s.Type, s.References = sr.TypeProtobuf, to("place.proto", "place.proto")
		}
		fake.SeedSchema("case", i+1, firstID+i, s)
	}
	client, err := sr.NewClient(sr.URLs(fake.URL()))
	if err != nil {
		t.Fatal(err)
	}
	return registry.New(client, false)
}

func framed(index int, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(firstID+index)), payload...)
}

func TestMessagesBecomeJSONOrAreBlamed(t *testing.T) {
	r := newRegistry(t)
	for i, c := range cases {
		got, _, err := r.AppendJSON(t.Context(), []byte("before"), framed(i, c.payload))
		if err == nil && string(got) != "before"+c.want || err != nil && (!strings.HasSuffix(err.Error(), c.want) || errors.As(err, new(*registry.Error))) {
			t.Errorf("%q of %s gives %s (%v), not %s", c.payload, c.schema, got, err, c.want)
		}
	}
}

func TestASchemaThatIsMissingIsNotAskedForWithEachMessage(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1); r.URL.Path == "/schemas/ids/100" {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		} else {
			fmt.Fprint(w, "{}")
		}
	}))
	defer server.Close()
	client, err := sr.NewClient(sr.URLs(server.URL))
	if err != nil {
		t.Fatal(err)
	}
	r := registry.New(client, false)
	for range 1000 {
		if _, _, err := r.AppendJSON(t.Context(), nil, framed(0, "")); err == nil || err.Error() != "the registry has no schema 100" {
			t.Fatal(err)
		}
	}
	if asked.Load() > 500 {
		t.Errorf("it asked %d times", asked.Load())
	}
	if _, _, err := r.AppendJSON(t.Context(), nil, framed(1, "")); !errors.As(err, new(*registry.Error)) {
		t.Errorf("an answer with no schema gives %v, which blames the message", err)
	}
}

func FuzzMessagesBecomeValidJSON(f *testing.F) {
	r := newRegistry(f)
	for i, c := range cases {
		f.Add(uint8(i), c.payload)
	}
	f.Fuzz(func(t *testing.T, index uint8, payload string) {
		got, schema, err := r.AppendJSON(t.Context(), nil, framed(int(index)%len(cases), payload))
		if err == nil && (!json.Valid(got) || !json.Valid([]byte(schema))) {
			t.Errorf("the JSON is %s, of the schema %s", got, schema)
		}
	})
}
