package postgres

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/source/internal/catalog"
)

// generatedSince is the first version that publishes stored generated columns.
const generatedSince = 180000

//go:embed describe.sql
var describeQuery string

// The rows of describe.sql.
type (
	tableRow struct {
		OID                        uint32
		Schema, Name               string
		Partitioned, HasPrimaryKey bool
		Parts                      []partRow // the table and all partitions below it
		Columns                    []columnRow
		Key                        []int
		Publications               map[string]uint32
	}
	partRow struct {
		OID, File                uint32
		Name, Identity, Attached string
		Logged, Keyed, Born      bool
	}
	columnRow struct {
		Number                             int
		Name, Version, Declared, Generated string
		Type                               uint32
		Modifier, Dimensions               int32
		Dropped                            bool
		Missing                            *string
	}
)

// facts are what a description keeps in catalog.Table.Private. Comparing them with later ones tells what was done to the table.
type facts struct {
	Partitioned bool                 `json:"partitioned,omitempty"`
	Parts       map[uint32]partFacts `json:"parts"`        // the table and each partition, by oid
	OfColumns   []columnFacts        `json:"column_facts"` // one for each of the description's
	// LastNumber is the highest that any column has had, and LastDropped that of a dropped one.
	LastNumber  int `json:"last_number"`
	LastDropped int `json:"last_dropped,omitempty"`
	// Membership is the oid of the row that puts the table in the right publication, or 0. It changes if the table was ever out of that.
	Membership uint32 `json:"membership"`
}

type partFacts struct {
	// File changes when rows are rewritten or truncated. It is 0 for a partitioned table.
	File uint32 `json:"file"`
	// Attached is the transaction that made it a partition.
	Attached string `json:"attached,omitempty"`
	// Born says that it was made as a partition, and so never had a row that the log did not show.
	Born bool `json:"born,omitempty"`
}

type columnFacts struct {
	Type uint32 `json:"type"`
	// Version is the transaction that last altered the column.
	Version string `json:"version"`
	// Spellings are what the text of its values depends on, and can change with no row in the log: the labels of enums, and the
	// fields of composite types.
	Spellings []string `json:"spellings,omitempty"`
}

func factsOf(t *catalog.Table) (f facts, err error) {
	if err := json.Unmarshal(t.Private, &f); err != nil || len(f.OfColumns) != len(t.Columns) {
		return f, fmt.Errorf("what the lake remembers of %s is damaged; use --recopy", t.FullName())
	}
	return f, nil
}

func (s *server) Tables(ctx context.Context, match func(schema, name string) bool) ([]*catalog.Table, error) {
	var all []struct {
		OID, Schema, Name string
		Unlogged          bool
	}
	err := ask(ctx, s, &all, `SELECT json_agg(json_build_object('oid', c.oid, 'schema', nspname, 'name', relname, 'unlogged', relpersistence = 'u'))
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' AND nspname NOT IN ('pg_catalog', 'information_schema')`)
	if err != nil {
		return nil, err
	}
	var ids, omitted []string
	for _, t := range all {
		switch {
		case !match(t.Schema, t.Name):
		case t.Unlogged:
			omitted = append(omitted, fmt.Sprintf("%s.%s is left out, since its changes are not logged; to mirror it: ALTER TABLE %s SET LOGGED",
				t.Schema, t.Name, quoteName(t.Schema, t.Name)))
		default:
			ids = append(ids, t.OID)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.omitted = omitted
	return s.describe(ctx, s.control, ids...)
}

// describeOne returns nil if there is no such table.
func (s *server) describeOne(ctx context.Context, c conn, id string) (*catalog.Table, error) {
	tables, err := s.describe(ctx, c, id)
	if len(tables) == 0 {
		return nil, err
	}
	return tables[0], nil
}

// describe leaves out a table that is gone, or has no column.
func (s *server) describe(ctx context.Context, c conn, ids ...string) (tables []*catalog.Table, _ error) {
	var answer struct {
		Tables []tableRow
		Types  types
	}
	if err := query(ctx, c, &answer, fmt.Sprintf(describeQuery, oidArray(ids), s.soundPublications())); err != nil {
		return nil, err
	}
	for _, row := range answer.Tables {
		t, f := s.tableOf(row, answer.Types)
		var err error
		if t.Private, err = json.Marshal(f); err != nil {
			return nil, err
		}
		if len(t.Columns) > 0 {
			tables = append(tables, t)
		}
	}
	return tables, nil
}

func (s *server) tableOf(row tableRow, types types) (*catalog.Table, facts) {
	t := &catalog.Table{ID: strconv.FormatUint(uint64(row.OID), 10), Schema: row.Schema, Name: row.Name}
	f := facts{Partitioned: row.Partitioned, Parts: map[uint32]partFacts{}}
	unsent := false
	for _, c := range row.Columns {
		f.LastNumber = c.Number
		switch {
		case c.Dropped:
			f.LastDropped = c.Number
		case c.Generated == "v" || c.Generated != "" && s.version < generatedSince:
			unsent = true
			t.Notes = append(t.Notes, fmt.Sprintf("lacks the generated column %q, which this server does not send", c.Name))
		default:
			typ := types.tarnType(c.Type, c.Modifier, c.Dimensions)
			t.Columns = append(t.Columns, catalog.Column{ID: c.Number, Name: c.Name, Type: typ, SourceType: c.Declared, Default: defaultText(c.Missing, typ)})
			f.OfColumns = append(f.OfColumns, columnFacts{Type: c.Type, Version: c.Version, Spellings: types.spellings(c.Type)})
		}
	}
	for _, number := range row.Key {
		t.Key = append(t.Key, t.Find(number))
	}
	var keyless string
	switch {
	case len(t.Key) == 0:
		keyless = "it has no primary key"
		if row.HasPrimaryKey {
			keyless = "its primary key is deferrable, or is not its replica identity"
		}
	case slices.Contains(t.Key, -1):
		keyless = "its key has a generated column"
	}
	for _, part := range row.Parts {
		f.Parts[part.OID] = partFacts{part.File, part.Attached, part.Born}
		switch {
		case !part.Logged:
			t.Notes = append(t.Notes, fmt.Sprintf("misses the changes to its partition %s, which are not logged", part.Name))
		case keyless != "":
		case !part.Keyed:
			keyless = fmt.Sprintf("its partition %s has another replica identity", part.Name)
		case part.Identity == "f" && unsent && s.version >= generatedSince:
			keyless = "the server cannot publish a virtual column with REPLICA IDENTITY FULL"
		}
	}
	if keyless != "" {
		t.Key, t.Notes = nil, append(t.Notes, "takes only inserts, and no updates or deletes, since "+keyless)
	}
	f.Membership = row.Publications[s.publicationOf(t)]
	return t, f
}

func (s *server) publicationOf(t *catalog.Table) string {
	if len(t.Key) == 0 {
		return s.inserts
	}
	return s.slot
}
