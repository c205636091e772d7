package typed

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// field is a struct's field that stands for a column.
type field struct {
	tag
	declared reflect.StructField
	goName   string
	goType   reflect.Type // of the value, without the pointer or sql.Null around it
	path     fieldPath
	depth    int // of embedding
}

// tag is what a field's tag says.
type tag struct {
	column                string // "" if the field's name gives it
	key, partition, order bool
	transform             schema.Transform // of a partition column
	group, aggregate      string
	initial               schema.Default
	typ                   schema.Type // zero if the field's type gives it
}

func (f field) columnName() string {
	if f.column != "" {
		return f.column
	}
	return cast.SnakeCase(f.goName)
}

// fieldsOf lists a struct's columns. As in Go, a field hides deeper ones of its name.
func fieldsOf(t reflect.Type) ([]field, error) {
	if t.Kind() != reflect.Struct {
		return nil, fault.Invalidf("rows must be structs, and %s is not one", t)
	}
	all, err := appendFields(nil, []reflect.Type{t}, fieldPath{})
	if err != nil {
		return nil, fault.Invalidf("%s: %w", t, err)
	}
	shallowest := map[string]int{}
	for _, f := range all {
		if depth, ok := shallowest[f.columnName()]; !ok || f.depth < depth {
			shallowest[f.columnName()] = f.depth
		}
	}
	all = slices.DeleteFunc(all, func(f field) bool { return f.depth > shallowest[f.columnName()] })
	if len(all) == 0 {
		return nil, fault.Invalidf("%s has no exported field to store", t)
	}
	return all, nil
}

// appendFields appends the fields of the last of chain, in which each struct embeds the next.
func appendFields(dst []field, chain []reflect.Type, at fieldPath) ([]field, error) {
	for sf := range chain[len(chain)-1].Fields() {
		text := sf.Tag.Get("tarn")
		t, path := valueWithin(sf.Type, at.plus(sf.Offset))
		var err error
		switch {
		case text == "-":
		case sf.Anonymous && text == "" && t.Kind() == reflect.Struct && path.valid == 0 && !isTime(t):
			if slices.Contains(chain, t) {
				return nil, fmt.Errorf("%s embeds itself", t)
			}
			if dst, err = appendFields(dst, append(chain, t), path); err != nil {
				return nil, err
			}
		case sf.IsExported():
			f := field{declared: sf, goName: sf.Name, goType: t, path: path, depth: len(chain)}
			f.tag, err = parseTag(text)
			dst = append(dst, f)
		case text != "":
			err = errors.New("it has a tag, but is not exported")
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", sf.Name, err)
		}
	}
	return dst, nil
}

// valueWithin takes the pointer or the sql.Null off a type that a path ends at.
func valueWithin(t reflect.Type, path fieldPath) (reflect.Type, fieldPath) {
	if t.Kind() == reflect.Pointer {
		t, path = t.Elem(), path.through(t.Elem())
	}
	if isSQLNull(t) {
		path.valid, t = t.Field(1).Offset, t.Field(0).Type
	}
	return t, path
}

func isSQLNull(t reflect.Type) bool {
	return t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null") && t.Field(0).Type.Size() > 0
}

func parseTag(text string) (t tag, err error) {
	t.column, text, _ = strings.Cut(text, ",")
	for text != "" {
		if value, ok := strings.CutPrefix(strings.TrimSpace(text), "default='"); ok { // which may hold commas
			kind, size := lex.Quoted(lex.String, "'"+value, false)
			if kind == lex.Bad {
				return tag{}, errors.New("the default in its tag has no closing quote")
			}
			t.initial, text = schema.Default{Set: true, Text: lex.Unquote("'" + value[:size-1])}, strings.TrimPrefix(value[size-1:], ",")
			continue
		}
		var option string
		option, text, _ = strings.Cut(text, ",")
		for text != "" && strings.Count(option, "(")+strings.Count(option, "<") > strings.Count(option, ")")+strings.Count(option, ">") {
			var more string // after a comma within a type
			more, text, _ = strings.Cut(text, ",")
			option += "," + more
		}
		if err := t.set(strings.TrimSpace(option)); err != nil {
			return tag{}, err
		}
	}
	return t, nil
}

func (t *tag) set(option string) error {
	group, isGroup := strings.CutPrefix(option, "group=")
	period, isPeriod := strings.CutPrefix(option, "partition=")
	_, aggregateErr := schema.ParseAggregate(option)
	typ, typeErr := schema.ParseType(option)
	switch {
	case option == "key":
		t.key = true
	case option == "partition":
		t.partition = true
	case isPeriod:
		var err error
		t.partition = true
		t.transform, err = schema.ParseTransform(period)
		return err
	case option == "order":
		t.order = true
	case strings.HasPrefix(option, "default="):
		t.initial = schema.Default{Set: true, Text: option[len("default="):]}
	case isGroup:
		t.group = group
	case aggregateErr == nil:
		t.aggregate = option
	case typeErr == nil:
		t.typ = typ
	case strings.HasPrefix(option, "decimal"), strings.Contains(option, "<"):
		return typeErr
	default:
		return fmt.Errorf("unknown option %q in its tag; use key, partition, partition=day, order, group=NAME, default=VALUE, an aggregate or a column type", option)
	}
	return nil
}
