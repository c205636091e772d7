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
	name string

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
}

// catalog is the tables that exist. It is immutable once it is published, and a copy shares all that it does not change.
type catalog struct {
	byID   *btree.Map[manifest.TableID, *table]
	byName *btree.Map[string, manifest.TableID]
}

func newCatalog() *catalog {
	return &catalog{new(btree.Map[manifest.TableID, *table]), new(btree.Map[string, manifest.TableID])}
}

func (c *catalog) copy() *catalog { return &catalog{c.byID.Copy(), c.byName.Copy()} }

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

// add puts a durable table in the catalog. The caller holds Owner.headsMu.
func (o *Owner) add(t *table) {
	o.show(t, t.tip)
	next := o.catalog.Load().copy()
	next.add(t)
	o.catalog.Store(next)
}

// remove takes a table out of the catalog. The caller holds Owner.headsMu.
func (o *Owner) remove(t *table) {
	o.drops.add(t.id)
	o.announce(t.id)
	next := o.catalog.Load().copy()
	next.byID.Delete(t.id)
	next.byName.Delete(t.name)
	o.catalog.Store(next)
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
