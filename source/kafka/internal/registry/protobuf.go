package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"maps"
	"strconv"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// protobufDecoder reads the messages of one file.
type protobufDecoder struct {
	file    linker.File
	schemas map[protoreflect.MessageDescriptor]string
	options proto.UnmarshalOptions
}

func newProtobuf(ctx context.Context, text string, imports []imported, ignoreUnknown bool) (*protobufDecoder, error) {
	const own = "the schema"
	files := maps.Clone(builtIn)
	for _, other := range imports {
		if !strings.HasPrefix(other.name, "google/protobuf/") {
			files[other.name] = other.text
		}
	}
	files[own] = text
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		if text, ok := files[path]; ok {
			return fileOf(path, text), nil
		}
		return protocompile.SearchResult{}, &fs.PathError{Op: "import", Path: path, Err: errors.New("the schema has no reference to it")}
	}))}
	compiled, err := compiler.Compile(ctx, own)
	if err != nil {
		return nil, err
	}
	options := proto.UnmarshalOptions{RecursionLimit: mostDepth, DiscardUnknown: ignoreUnknown}
	return &protobufDecoder{compiled[0], map[protoreflect.MessageDescriptor]string{}, options}, nil
}

// fileOf takes a file as text, or as the descriptor in base64 that some clients register.
func fileOf(path, text string) protocompile.SearchResult {
	var descriptor descriptorpb.FileDescriptorProto
	if raw, err := base64.StdEncoding.DecodeString(text); err != nil || proto.Unmarshal(raw, &descriptor) != nil {
		return protocompile.SearchResult{Source: strings.NewReader(text)}
	}
	descriptor.Name = &path
	giveJSONNames(descriptor.MessageType)
	return protocompile.SearchResult{Proto: &descriptor}
}

// giveJSONNames fills in what generated code leaves out of its descriptors, and the compiler wants.
func giveJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, f := range m.Field {
			f.JsonName = cmp.Or(f.JsonName, f.Name)
		}
		giveJSONNames(m.NestedType)
	}
}

var errNoSuchMessage = errors.New("its header names no message of that schema")

func (d *protobufDecoder) appendJSON(dst, payload []byte) ([]byte, string, error) {
	path, payload, err := new(sr.ConfluentHeader).DecodeIndex(payload, mostDepth)
	if err != nil {
		return nil, "", errNoSuchMessage
	}
	var t protoreflect.MessageDescriptor
	among := d.file.Messages()
	for _, i := range path {
		if i < 0 || i >= among.Len() {
			return nil, "", errNoSuchMessage
		}
		t = among.Get(i)
		among = t.Messages()
	}
	if d.schemas[t] == "" {
		d.schemas[t] = d.messageType(t, nil, new(expansion)).String()
	}
	message := dynamicpb.NewMessage(t)
	if err := d.options.Unmarshal(payload, message); err != nil {
		return nil, "", err
	}
	w := protobufWriter{output{json: dst}}
	w.message(message)
	return w.json, d.schemas[t], w.err
}

var protobufScalars = map[protoreflect.Kind]connectType{
	protoreflect.BoolKind: {Type: "boolean"}, protoreflect.FloatKind: {Type: "float"}, protoreflect.DoubleKind: {Type: "double"},
	protoreflect.StringKind: stringType, protoreflect.EnumKind: stringType, protoreflect.BytesKind: {Type: "bytes"},
	protoreflect.Int32Kind: {Type: "int32"}, protoreflect.Sint32Kind: {Type: "int32"}, protoreflect.Sfixed32Kind: {Type: "int32"},
	protoreflect.Int64Kind: {Type: "int64"}, protoreflect.Sint64Kind: {Type: "int64"}, protoreflect.Sfixed64Kind: {Type: "int64"},
	protoreflect.Uint32Kind: {Type: "int64"}, protoreflect.Fixed32Kind: {Type: "int64"},
	protoreflect.Uint64Kind: decimalType(20, 0), protoreflect.Fixed64Kind: decimalType(20, 0),
}

// wellKnown has the types of the messages that are written as one value, but for wrappers and decimals.
var wellKnown = map[protoreflect.FullName]connectType{
	"google.protobuf.Timestamp": instantType, "google.protobuf.Duration": stringType, "google.type.Date": dateType, "google.type.TimeOfDay": timeType,
	"google.protobuf.Struct": irregularType, "google.protobuf.ListValue": irregularType, "google.protobuf.Value": irregularType,
}

const decimalMessage = "confluent.type.Decimal"

func isWrapper(t protoreflect.MessageDescriptor) bool {
	return t.ParentFile().Path() == "google/protobuf/wrappers.proto"
}

func (d *protobufDecoder) messageType(t protoreflect.MessageDescriptor, parameters map[string]string, e *expansion) connectType {
	switch known, ok := wellKnown[t.FullName()]; {
	case ok:
		return known
	case isWrapper(t):
		return protobufScalars[t.Fields().Get(0).Kind()]
	case t.FullName() == decimalMessage:
		precision, _ := strconv.Atoi(parameters["precision"])
		if scale, err := strconv.Atoi(parameters["scale"]); err == nil {
			return decimalType(precision, scale)
		}
		return anyScaleType
	}
	record := e.record(string(t.FullName()), t.Fields().Len(), func(i int) connectType {
		f := t.Fields().Get(i)
		var field connectType
		switch {
		case f.IsMap():
			field = connectType{Type: "map", Keys: new(d.valueType(f.MapKey(), e)), Values: new(d.valueType(f.MapValue(), e))}
		case f.IsList():
			field = connectType{Type: "array", Items: new(d.valueType(f, e))}
		default:
			field = d.valueType(f, e)
		}
		field.Field = string(f.Name())
		return field
	})
	if t.Name() == "VariableScaleDecimal" && t.Fields().ByName("scale") != nil && t.Fields().ByName("value") != nil { // Debezium's
		return anyScaleType
	}
	return record
}

// valueType returns the type of one of a field's values.
func (d *protobufDecoder) valueType(f protoreflect.FieldDescriptor, e *expansion) connectType {
	t, parameters := protobufScalars[f.Kind()], d.parametersOf(f)
	if f.Message() != nil {
		t = d.messageType(f.Message(), parameters, e)
	}
	if name := parameters["connect.name"]; t.Name == "" && isConnectName(name) {
		t.Name, t.Parameters = name, parameters
	}
	return t
}

// parametersOf returns the params of a field's option confluent.field_meta.
func (d *protobufDecoder) parametersOf(f protoreflect.FieldDescriptor) map[string]string {
	// A file that came as a descriptor has its options as unknown bytes, so read them all again.
	var options descriptorpb.FieldOptions
	raw, err := proto.Marshal(f.Options())
	if err != nil || (proto.UnmarshalOptions{Resolver: linker.ResolverFromFile(d.file)}).Unmarshal(raw, &options) != nil {
		return nil
	}
	parameters := map[string]string{}
	for option, value := range options.ProtoReflect().Range {
		if option.FullName() != "confluent.field_meta" || option.Message() == nil || option.IsList() {
			continue
		}
		if params := option.Message().Fields().ByName("params"); params != nil && params.IsMap() {
			for name, value := range value.Message().Get(params).Map().Range {
				parameters[name.String()] = value.String()
			}
		}
	}
	return parameters
}
