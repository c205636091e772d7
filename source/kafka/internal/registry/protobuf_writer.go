package registry

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// protobufWriter writes a message as JSON. It differs from Protobuf's own JSON in that every field is there, under its own name, and
// that numbers are numbers.
type protobufWriter struct{ output }

func (w *protobufWriter) message(m protoreflect.Message) {
	t := m.Descriptor()
	if len(m.GetUnknown()) > 0 {
		w.fail("it has fields that %s lacks, or has with other types; --ignore-unknown leaves them out", t.FullName())
	}
	if w.wellKnown(m) {
		return
	}
	w.raw("{")
	for i := 0; i < t.Fields().Len() && w.err == nil; i++ {
		f := t.Fields().Get(i)
		w.raw(`"`)
		w.raw(string(f.Name()))
		w.raw(`":`)
		if w.field(m, f); w.err != nil {
			w.blame(string(f.Name()))
		}
		w.raw(",")
	}
	w.close('}')
}

// field writes null for a field that is not set, if that can be told from its zero and it has no default.
func (w *protobufWriter) field(m protoreflect.Message, f protoreflect.FieldDescriptor) {
	switch {
	case f.HasPresence() && !m.Has(f) && !f.HasDefault():
		w.raw("null")
	case f.IsMap():
		w.entries(f, m.Get(f).Map())
	case f.IsList():
		list := m.Get(f).List()
		w.raw("[")
		for i := range list.Len() {
			w.value(f, list.Get(i))
			w.raw(",")
		}
		w.close(']')
	default:
		w.value(f, m.Get(f))
	}
}

// entries sorts a map, so that a message always gives the same value.
func (w *protobufWriter) entries(f protoreflect.FieldDescriptor, entries protoreflect.Map) {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
	w.raw("{")
	for _, key := range keys {
		w.string([]byte(key.String()))
		w.raw(":")
		w.value(f.MapValue(), entries.Get(key))
		w.raw(",")
	}
	w.close('}')
}

func (w *protobufWriter) value(f protoreflect.FieldDescriptor, v protoreflect.Value) {
	switch f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		w.message(v.Message())
	case protoreflect.BoolKind:
		w.json = strconv.AppendBool(w.json, v.Bool())
	case protoreflect.FloatKind:
		w.float(v.Float(), 32)
	case protoreflect.DoubleKind:
		w.float(v.Float(), 64)
	case protoreflect.StringKind:
		w.string([]byte(v.String()))
	case protoreflect.BytesKind:
		w.bytes(v.Bytes())
	case protoreflect.EnumKind:
		if named := f.Enum().Values().ByNumber(v.Enum()); named != nil {
			w.string([]byte(named.Name()))
		} else {
			w.string(strconv.AppendInt(nil, int64(v.Enum()), 10))
		}
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		w.json = strconv.AppendUint(w.json, v.Uint(), 10)
	default:
		w.int(v.Int())
	}
}

// wellKnown writes a message that stands for one value, and reports whether it is one.
func (w *protobufWriter) wellKnown(m protoreflect.Message) bool {
	t := m.Descriptor()
	// A schema may give a well-known name to a message with other fields.
	field := func(number protoreflect.FieldNumber, kinds ...protoreflect.Kind) (protoreflect.Value, bool) {
		f := t.Fields().ByNumber(number)
		if f == nil || f.IsList() || !slices.Contains(kinds, f.Kind()) {
			w.fail("%s is not the well-known type of that name", t.FullName())
			return protoreflect.Value{}, false
		}
		return m.Get(f), true
	}
	integer := func(number protoreflect.FieldNumber) int64 {
		if v, ok := field(number, protoreflect.Int32Kind, protoreflect.Int64Kind); ok {
			return v.Int()
		}
		return 0
	}
	switch name := t.FullName(); {
	case name == "google.protobuf.Timestamp":
		const first, last = -62135596800, 253402300799 // the years 1 to 9999
		seconds, nanos := integer(1), integer(2)
		if seconds < first || seconds > last || nanos < 0 || nanos >= 1e9 {
			w.fail("%d s and %d ns are out of range for a timestamp", seconds, nanos)
		}
		w.time(time.Unix(seconds, nanos), instantLayout)
	case name == "google.protobuf.Duration":
		seconds := new(big.Rat).Add(big.NewRat(integer(1), 1), big.NewRat(integer(2), 1e9))
		w.string([]byte(strings.TrimSuffix(strings.TrimRight(seconds.FloatString(9), "0"), ".") + "s"))
	case name == "google.type.Date":
		w.date(int(integer(1)), int(integer(2)), int(integer(3)))
	case name == "google.type.TimeOfDay":
		hours, minutes, seconds, nanos := integer(1), integer(2), integer(3), integer(4)
		if min(hours, minutes, seconds, nanos) < 0 || hours > 24 || minutes > 59 || seconds > 60 || nanos >= 1e9 {
			w.fail("%d:%d:%d and %d ns are not a time of day", hours, minutes, seconds, nanos)
		}
		w.clock(((hours*60+minutes)*60+seconds)*1e9+nanos, time.Nanosecond)
	case name == decimalMessage:
		if unscaled, ok := field(1, protoreflect.BytesKind); ok {
			w.decimal(unscaled.Bytes(), integer(3))
		}
	case t.ParentFile().Path() == "google/protobuf/struct.proto" && name == "google.protobuf.Value":
		if f := m.WhichOneof(t.Oneofs().Get(0)); f != nil && f.Enum() == nil {
			w.field(m, f)
		} else {
			w.raw("null")
		}
	case t.ParentFile().Path() == "google/protobuf/struct.proto", isWrapper(t):
		w.field(m, t.Fields().Get(0))
	default:
		return false
	}
	return true
}

func (w *protobufWriter) date(year, month, day int) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if y, m, d := t.Date(); y != year || int(m) != month || d != day || year < 1 {
		w.fail("%04d-%02d-%02d is not a whole date", year, month, day)
	}
	w.time(t, dateLayout)
}
