package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A framed message starts with a zero byte and its schema's id.
const headerBytes = 5

// IsFramed reports whether a message starts as one with a registered schema does.
func IsFramed(message []byte) bool { return len(message) >= headerBytes && message[0] == 0 }

// Error is a failure to get an answer from the registry. The message that needed the answer is not at fault.
type Error struct {
	Err    error
	Status int // of HTTP; 0 if there was no response
}

func (e *Error) Error() string {
	if e.Status != 0 {
		return fmt.Sprintf("%d %s: %.200q", e.Status, http.StatusText(e.Status), e.Err)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// decoder reads the messages of one schema.
type decoder interface {
	// appendJSON appends the JSON of a message that has lost its header. It also returns that JSON's Kafka Connect schema, if any.
	appendJSON(dst, payload []byte) (_ []byte, schema string, _ error)
}

// Registry is a client of one registry, which fetches each schema once. It is not safe for concurrent use.
type Registry struct {
	client        *sr.Client
	ignoreUnknown bool
	decoders      map[uint32]decoder
	// lacking has the ids that the registry was found to lack since lackingSince. It may gain them, so they are soon forgotten.
	lacking      map[uint32]error
	lackingSince time.Time
}

// New returns a registry that asks a client. With ignoreUnknown, a Protobuf message may have fields that its schema lacks.
func New(client *sr.Client, ignoreUnknown bool) *Registry {
	return &Registry{client: client, ignoreUnknown: ignoreUnknown, decoders: map[uint32]decoder{}}
}

// AppendJSON appends the JSON of a framed message, and returns that JSON's schema too, which is empty if the message was JSON
// already. Any error but an [*Error] is the message's.
func (r *Registry) AppendJSON(ctx context.Context, dst, message []byte) (_ []byte, schema string, err error) {
	id := binary.BigEndian.Uint32(message[1:])
	d, err := r.decoderOf(ctx, id)
	if err != nil {
		return nil, "", err
	}
	if dst, schema, err = d.appendJSON(dst, message[headerBytes:]); err != nil {
		return nil, "", fmt.Errorf("it cannot be read by its schema, %d: %w", id, err)
	}
	return dst, schema, nil
}

func (r *Registry) decoderOf(ctx context.Context, id uint32) (decoder, error) {
	if d := r.decoders[id]; d != nil {
		return d, nil
	}
	if time.Since(r.lackingSince) > time.Second {
		r.lacking, r.lackingSince = map[uint32]error{}, time.Now()
	} else if err := r.lacking[id]; err != nil {
		return nil, err
	}
	d, err := r.load(ctx, int(id))
	if err == nil {
		r.decoders[id] = d
	} else if !errors.As(err, new(*Error)) {
		r.lacking[id] = err
	}
	return d, err
}

// load fetches a schema. One that cannot be used gives a decoder that says so, since the registry will never have another by its id.
func (r *Registry) load(ctx context.Context, id int) (decoder, error) {
	schema, err := r.client.SchemaByID(ctx, id)
	if err != nil {
		return nil, classify(err, fmt.Sprint("schema ", id))
	}
	if schema.Schema == "" {
		return nil, &Error{errors.New("the answer has no schema in it"), http.StatusOK}
	} else if schema.Type == sr.TypeJSON {
		return plainJSON{}, nil
	}
	imports := &imports{client: r.client}
	if err := imports.add(sr.WithParams(ctx, sr.ShowDeleted), schema.References); err != nil {
		return nil, err
	}
	var d decoder
	if schema.Type == sr.TypeProtobuf {
		d, err = newProtobuf(context.WithoutCancel(ctx), schema.Schema, imports.list, r.ignoreUnknown)
	} else {
		d, err = newAvro(schema.Schema, imports.list)
	}
	if err != nil {
		return unusable{err}, nil
	}
	return d, nil
}

// classify blames the message only where the registry itself says that it lacks what was asked for. A bare 404 may come from a
// wrong address.
func classify(err error, wanted string) error {
	response, ok := errors.AsType[*sr.ResponseError](err)
	switch {
	case !ok:
		if request, ok := errors.AsType[*url.Error](err); ok { // the rest only repeats the address
			err = request.Err
		}
		return &Error{Err: err}
	case response.ErrorCode >= sr.ErrSubjectNotFound.Code && response.ErrorCode <= sr.ErrSchemaNotFound.Code:
		return fmt.Errorf("the registry has no %s", wanted)
	default:
		return &Error{err, response.StatusCode}
	}
}

// imported is a schema that another refers to.
type imported struct{ name, text string }

// imports gathers the schemas that one refers to at any depth, each after those that it needs.
type imports struct {
	client *sr.Client
	seen   []sr.SchemaReference
	list   []imported
}

func (m *imports) add(ctx context.Context, references []sr.SchemaReference) error {
	for _, ref := range references {
		if slices.Contains(m.seen, ref) {
			continue
		}
		m.seen = append(m.seen, ref)
		found, err := m.client.SchemaByVersion(ctx, ref.Subject, ref.Version)
		if err != nil {
			return classify(err, fmt.Sprintf("version %d of the subject %q, which the message's schema refers to", ref.Version, ref.Subject))
		}
		if err := m.add(ctx, found.References); err != nil {
			return err
		}
		m.list = append(m.list, imported{ref.Name, found.Schema.Schema})
	}
	return nil
}

// plainJSON reads the messages of a JSON Schema.
type plainJSON struct{}

func (plainJSON) appendJSON(dst, payload []byte) ([]byte, string, error) {
	return append(dst, payload...), "", nil
}

type unusable struct{ err error }

func (u unusable) appendJSON(_, _ []byte) ([]byte, string, error) { return nil, "", u.err }
