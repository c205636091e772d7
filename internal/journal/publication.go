package journal

import (
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Publication is all that a table's Iceberg metadata is derived from.
type Publication struct {
	Table       manifest.TableID      `cbor:"Table"`
	Name        string                `cbor:"Name,omitzero"`
	Schemas     []*schema.Schema      `cbor:"Schemas,omitzero"`
	Publication *manifest.Publication `cbor:"Publication,omitzero"` // nil, like the rest, if the table is not published
}

// PublicationOf returns that of one version of a table.
func PublicationOf(t *manifest.Table) Publication {
	if t.Publication == nil {
		return Publication{Table: t.ID}
	}
	return Publication{t.ID, t.Name, t.Schemas, t.Publication}
}
