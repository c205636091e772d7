// Package catalog stores what a lake's mirrors remember, in one table of the lake.
//
// That table has a row of settings for each mirror, and a row for each table that it has made. Each mirror is also a
// stream of the table, whose state is the mirror's progress. So one transaction stores a mirror's rows, what it knows
// of their tables and its position, and a second mirror of one name fences the first.
//
// It also has a row of status for each stream that reads a Kafka topic.
package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
)

// TableName is the name of the catalog's table.
const TableName = "_tarn_mirrors"

// Heartbeat is the longest that a running source goes without storing its status.
const Heartbeat = 5 * time.Second

// Health is what every source stores of how it is running.
type Health struct {
	Updated time.Time `json:"updated"`
	Stopped bool      `json:"stopped,omitempty"`
	Error   string    `json:"error,omitempty"` // why it stopped, or what it is trying again after
}

// HealthAfter returns the health of a source that has met an error, which may be nil. To be interrupted is no error.
func HealthAfter(cause error, stopped bool) Health {
	h := Health{Stopped: stopped}
	if cause != nil && !errors.Is(cause, context.Canceled) {
		h.Error = fmt.Sprintf("%.2000s", cause)
	}
	return h
}

// Running reports whether the source has neither stopped nor fallen silent.
func (h Health) Running() bool { return !h.Stopped && time.Since(h.Updated) < 4*Heartbeat }

// format rises when an older tarn would misread what is stored.
const format = 1

// Mirror is all that is remembered of one mirror.
type Mirror struct {
	Name     string
	Settings Settings
	Entries  []*Entry
	Progress Progress
}

// Settings are a mirror's options, and what ties it to one source.
type Settings struct {
	Format int `json:"format"`
	// ID is in the names of what the mirror makes at the source. It is empty if there is no such mirror, or it was dropped.
	ID      string   `json:"id"`
	Address string   `json:"address"`
	Server  string   `json:"server"`
	Tables  []string `json:"tables"`
	Prefix  string   `json:"prefix"`
	// Types has the types that the user gave, by the lake's name of the table and the source's name of the column.
	Types map[string]map[string]string `json:"types"`
}

// State says what a mirror does with a table.
type State string

// The states.
const (
	Following State = "following" // it applies the log
	Stale     State = "stale"     // it has to copy the table anew
	Left      State = "left"      // it no longer writes the table, but may take it up again
)

// Entry is a table of the lake that a mirror has written.
type Entry struct {
	Name  string `json:"-"`
	ID    int64  `json:"id"` // the lake's, which tells the table from a later one of its name
	State State  `json:"state"`
	// Recopy says that it is to be copied anew, though it may follow the log until then.
	Recopy bool `json:"recopy,omitempty"`
	// Table is the source's, as it was at the mirror's position.
	Table *Table `json:"table"`
}

// Progress is what a mirror stores with every commit. Package source documents most of it, as Status.
type Progress struct {
	Health
	Position      string        `json:"position"` // empty until the source has been set up
	FreshAt       time.Time     `json:"fresh_at"` // when the source last had nothing that the lake lacks
	Lag           time.Duration `json:"lag"`
	RetainedBytes int64         `json:"retained_bytes"`
	CopiedRows    int64         `json:"copied_rows"`
	Changes       int64         `json:"changes"`
	Copying       int           `json:"copying,omitempty"`
	CopyDone      int64         `json:"copy_done,omitempty"`
	CopyTotal     int64         `json:"copy_total,omitempty"`
}

// Failed reports whether the mirror last stopped at an error, which it may meet again at the same place in the log.
func (p Progress) Failed() bool { return p.Stopped && p.Error != "" }

// Kept returns the sorted names of the tables that the mirror has not left.
func (m *Mirror) Kept() []string {
	names := []string{}
	for _, e := range m.Entries {
		if e.State != Left {
			names = append(names, e.Name)
		}
	}
	slices.Sort(names)
	return names
}

// fields are those of a batch for the catalog. The table lacks the last, and its key is the first two.
var fields = []arrow.Field{
	{Name: "mirror", Type: arrow.BinaryTypes.String},
	{Name: "name", Type: arrow.BinaryTypes.String}, // of a table, or "" for the settings
	{Name: "record", Type: arrow.BinaryTypes.String},
	{Name: "_op", Type: arrow.BinaryTypes.String},
}

// OpenStream makes the catalog if the lake has none, and fences whoever runs the named mirror.
func OpenStream(ctx context.Context, lake *table.Lake, name string) (*table.Stream, error) {
	t, err := ensure(ctx, lake)
	if err != nil {
		return nil, err
	}
	return t.OpenStream(ctx, name, table.StreamOptions{})
}

// ensure returns the catalog's table, which it makes if the lake has none.
func ensure(ctx context.Context, lake *table.Lake) (*table.Table, error) {
	t, err := lake.Table(ctx, TableName)
	if errors.Is(err, table.ErrNotFound) {
		t, err = lake.Create(ctx, TableName, table.Spec{Schema: arrow.NewSchema(fields[:3], nil), Key: []string{"mirror", "name"}})
	}
	if errors.Is(err, table.ErrExists) {
		return lake.Table(ctx, TableName)
	}
	return t, err
}

// Tables is a lake, or a transaction of one.
type Tables interface {
	Table(ctx context.Context, name string) (*table.Table, error)
}

// Load returns the named mirror, whose settings have no ID if there is none. Within a transaction, its progress may be
// newer than the rest.
func Load(ctx context.Context, from Tables, name string) (*Mirror, error) {
	m := &Mirror{Name: name}
	t, err := from.Table(ctx, TableName)
	if errors.Is(err, table.ErrNotFound) {
		return m, nil
	} else if err != nil {
		return nil, err
	}
	for batch, err := range t.Scan(ctx, table.Query{Columns: []string{"name", "record"}, Where: "mirror = ?", Params: []any{name}}) {
		if err != nil {
			return nil, err
		}
		for row := range int(batch.NumRows()) {
			if err := m.add(batch.Column(0).ValueStr(row), batch.Column(1).ValueStr(row)); err != nil {
				return nil, fmt.Errorf("table %s has a damaged record of the mirror %q: %w", TableName, name, err)
			}
		}
	}
	if m.Settings.Format > format {
		return nil, fmt.Errorf("the mirror %q was made by a newer tarn; use that", name)
	}
	slices.SortFunc(m.Entries, func(a, b *Entry) int { return cmp.Compare(a.Name, b.Name) })
	m.Progress, err = LoadProgress(ctx, from, name)
	return m, err
}

// LoadProgress returns the progress of a mirror that exists.
func LoadProgress(ctx context.Context, from Tables, name string) (p Progress, _ error) {
	t, err := from.Table(ctx, TableName)
	if err != nil {
		return p, err
	}
	streams, err := t.Streams(ctx)
	for _, s := range streams {
		if s.Name == name && len(s.State) > 0 {
			err = json.Unmarshal(s.State, &p)
		}
	}
	return p, err
}

func (m *Mirror) add(name, record string) error {
	if name == "" {
		return json.Unmarshal([]byte(record), &m.Settings)
	}
	e := &Entry{Name: string([]byte(name))} // the batch is about to be reused
	m.Entries = append(m.Entries, e)
	if err := json.Unmarshal([]byte(record), e); err != nil || e.Table != nil {
		return err
	}
	return fmt.Errorf("that of %q describes no table", name)
}

// LoadAll returns the lake's mirrors, by name.
func LoadAll(ctx context.Context, lake *table.Lake) (all []*Mirror, _ error) {
	t, err := lake.Table(ctx, TableName)
	if errors.Is(err, table.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	streams, err := t.Streams(ctx)
	for _, s := range streams {
		m, err := Load(ctx, lake, s.Name)
		if err != nil {
			return nil, err
		}
		if m.Settings.ID != "" {
			all = append(all, m)
		}
	}
	return all, err
}

// PutSettings stages a mirror's settings.
func PutSettings(ctx context.Context, tx *table.Tx, mirror string, s Settings) error {
	s.Format = format
	record, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return write(ctx, tx, mirror, "", string(record), "+U")
}

// Put stages an entry.
func Put(ctx context.Context, tx *table.Tx, mirror string, e *Entry) error {
	record, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return write(ctx, tx, mirror, e.Name, string(record), "+U")
}

// Remove stages the removal of an entry.
func Remove(ctx context.Context, tx *table.Tx, mirror, name string) error {
	return write(ctx, tx, mirror, name, "", "-D")
}

func write(ctx context.Context, tx *table.Tx, values ...string) error {
	t, err := tx.Table(ctx, TableName)
	if err != nil {
		return err
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	defer b.Release()
	for i, value := range values {
		b.Field(i).(*array.StringBuilder).Append(value)
	}
	batch := b.NewRecordBatch()
	defer batch.Release()
	_, err = t.Write(ctx, batch)
	return err
}

// Commit commits a transaction of a mirror's stream, with the mirror's progress.
func Commit(ctx context.Context, tx *table.Tx, p Progress) error {
	p.Updated = time.Now().UTC()
	state, err := json.Marshal(p)
	if err != nil {
		return err
	}
	_, err = tx.CommitWith(ctx, table.Checkpoint{State: state})
	return err
}
