package ship

import (
	"bytes"
	"sync"

	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// published are the published tables of a moment that the remote has. Round makes them, and Upkeep reads them.
type published struct {
	layout.Header
	tables map[manifest.TableID]publishedTable
	joins  int // how often the shipper had joined; what was known of the remote before the last time may not hold
}

type publishedTable struct {
	journal.Publication
	snapshot func() (*publish.Shipped, error)
}

func newPublishedTable(remote string, p journal.Publication, files map[manifest.FileID]layout.File) publishedTable {
	objects := make(map[manifest.FileID]string, len(p.Publication.Files))
	for _, f := range p.Publication.Files {
		if shipped, ok := files[f.ID]; ok {
			objects[f.ID] = shipped.Object()
		}
	}
	return publishedTable{p, sync.OnceValues(func() (*publish.Shipped, error) { return publish.NewShipped(remote, p, objects) })}
}

// nextDraft ends a draft whose moment is the remote's newest, and notes what that has published.
func (s *Shipper) nextDraft() {
	d, tables := s.draft, map[manifest.TableID]publishedTable{}
	for _, id := range d.tables {
		before, was := s.published.tables[id]
		switch p, changed := d.publications[id]; {
		case changed && p.Publication == nil:
		case changed && (!was || p.Name != before.Name || !bytes.Equal(p.Publication.State, before.Publication.Publication.State)):
			tables[id] = newPublishedTable(s.url(), p, s.files)
		case was:
			tables[id] = before
		}
	}
	s.published.Header, s.published.tables, s.draft = s.last, tables, d.next()
}
