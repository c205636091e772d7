package owner

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// table is what the owner has of one table. Until it is first used that is only its id and name.
type table struct {
	id   manifest.TableID
	name string // changed under both Owner.deciding and Owner.headsMu

	// Under Owner.deciding:
	tip     *manifest.Table
	backlog backlog
	hold    *hold

	head   atomic.Pointer[manifest.Table] // nil until the table is loaded
	tagged atomic.Pointer[keptForTags]    // by a cleaning that is durable

	// Under Owner.headsMu:
	recent       []*manifest.Edit // consecutive; the last made the tip
	recentWeight int
	committed    signal
	counts       manifest.RowCounts
}

// catalog is the tables that exist. It is immutable once it is published, and a copy shares all that it does not change.
type catalog struct {
	byID   *btree.Map[manifest.TableID, *table]
	byName *btree.Map[string, manifest.TableID]
	// past has the tables that were renamed, and those that were dropped and are not yet swept.
	past    *btree.Map[manifest.TableID, pastNames]
	renamed int64 // no name was given up after this time
}

func newCatalog() *catalog {
	return &catalog{
		byID: new(btree.Map[manifest.TableID, *table]), byName: new(btree.Map[string, manifest.TableID]),
		past: new(btree.Map[manifest.TableID, pastNames]),
	}
}

func (c *catalog) copy() *catalog {
	return &catalog{c.byID.Copy(), c.byName.Copy(), c.past.Copy(), c.renamed}
}

// addPastName notes that a table gave up a name.
func (c *catalog) addPastName(t *table, name pastName) {
	past, _ := c.past.Get(t.id)
	c.past.Set(t.id, pastNames{t, append(past.names, name)})
	c.renamed = max(c.renamed, name.until)
}

func (c *catalog) add(t *table) {
	c.byID.Set(t.id, t)
	c.byName.Set(t.name, t.id)
}

// tables yields every table, loaded or not.
func (o *Owner) tables() iter.Seq2[manifest.TableID, *table] { return o.catalog.Load().byID.Scan }

// listed returns a table, loaded or not, or nil if there is none.
func (o *Owner) listed(id manifest.TableID) *table {
	t, _ := o.catalog.Load().byID.Get(id)
	return t
}

var errDropped = fault.NotFoundf("the table was dropped")

// table returns a table, loaded. The caller has entered the store.
func (o *Owner) table(id manifest.TableID) (*table, error) {
	t := o.listed(id)
	if t == nil {
		return nil, errDropped
	}
	return t, o.loadOnce(t)
}

// showCatalog shows what a durable step did to the catalog. The caller holds Owner.headsMu.
func (s *step) showCatalog() {
	next := s.catalog.Load().copy()
	for _, t := range slices.Concat(s.dropped, s.renamed) {
		next.byName.Delete(t.name)
		next.addPastName(t, pastName{t.name, s.at})
	}
	for _, t := range s.dropped {
		next.byID.Delete(t.id)
		s.showDrop(t)
	}
	for _, t := range slices.Concat(s.made, s.renamed) {
		t.name = t.tip.Name
		next.add(t)
		s.show(t, t.tip)
	}
	s.catalog.Store(next)
}

// showDrop tells those who follow a table that it is about to leave the catalog. The caller holds Owner.headsMu until it has.
func (o *Owner) showDrop(t *table) {
	o.drops.add(t.id)
	o.announce(t.id)
	if head := t.head.Load(); head != nil {
		o.inlineBytes.Add(-head.InlineBytes)
	}
	t.committed.raise()
}

// recentEvents is how far behind a reader of an eventLog may be and still learn what it missed.
const recentEvents = 4096

// eventLog counts events, and remembers which tables the latest were about.
type eventLog struct {
	count  uint64
	recent []manifest.TableID
}

func (l *eventLog) add(id manifest.TableID) {
	if len(l.recent) >= 2*recentEvents {
		l.recent = append(l.recent[:0], l.recent[recentEvents:]...)
	}
	l.count++
	l.recent = append(l.recent, id)
}

// since returns the tables of the events after an earlier count, each once, unless it has forgotten some.
func (l *eventLog) since(count uint64) ([]manifest.TableID, bool) {
	missed := l.count - count
	if missed > uint64(len(l.recent)) {
		return nil, false
	}
	ids := slices.Clone(l.recent[len(l.recent)-int(missed):])
	slices.Sort(ids)
	return slices.Compact(ids), true
}
