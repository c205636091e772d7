package remote_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
)

// shipAgo ships so that the store dates the objects some time back.
func (s shipping) shipAgo(ago time.Duration) {
	s.memory.Now = func() time.Time { return time.Now().Add(-ago) }
	s.ship()
	s.memory.Now = time.Now
}

func TestCleaningKeepsEveryMomentThatWasTheNewestWithinKeep(t *testing.T) {
	s := newShipping(t)
	var times []time.Time
	for n, ago := range []time.Duration{5 * time.Hour, 4 * time.Hour, time.Hour} {
		s.putFile(int64(n + 1))
		s.ForgetHistory()
		s.shipAgo(ago)
		times = append(times, time.Now())
	}
	s.OK(s.memory.Put(t.Context(), "data/notes.txt", strings.NewReader("not tarn's"), 10))
	s.Equal(len(s.objects("segments/")), 3) // Ship cleans only if it is asked to

	s.OK(s.tryShip(remote.ShipOptions{Keep: 3 * time.Hour}))
	s.Fails(s.tryRecover(remote.RecoverOptions{At: times[0]}), table.ErrExpired, "its oldest is of")
	s.recovered(remote.RecoverOptions{At: times[1]}).HasScrambled(4000, 8000)

	s.shipAndClean()
	s.Equal(len(s.objects("data/")), s.DataFiles("")+1)
	s.Equal(len(s.objects(""))-len(s.objects("data/")), 6) // a segment, a checkpoint with its part, the oldest, the newest, and the probe
	s.newest().HasScrambled(4000, 12000)
}

func TestALakeThatHasGoneIdleIsCleaned(t *testing.T) {
	s := newShipping(t)
	s.replicate(remote.ShipOptions{Interval: time.Millisecond, Keep: 50 * time.Millisecond})
	for _, rows := range []string{"1,1,a", "2,2,b"} {
		s.put(rows)
		s.waitShipped()
	}
	s.eventually("one segment is left", func() bool { return len(s.objects("segments/")) == 1 })
	before := s.store.Counts()
	time.Sleep(150 * time.Millisecond)
	s.Equal(s.store.Counts(), before)
	s.newest().HasRows("1,1,a 2,2,b")
}

func TestCleaningLeavesAnUploadThatNoSegmentNamesYet(t *testing.T) {
	s := newShipping(t)
	s.ship()
	s.put("-1,0,a")
	s.ship()
	heir := s.newest()
	heir.putFile(1)
	// The old lake cleans between the heir's uploads and its segment.
	heir.onCall(storetest.Create, "segments/", sync.OnceValue(func() storetest.Fault {
		s.shipAndClean()
		return storetest.Fault{}
	}))
	heir.ship()
	s.Equal(len(s.objects("oldest/")), 1)
	s.Equal(s.newest().Described().Commit, 2)
}

// holds reports whether any object has some text, once it is decompressed.
func (s shipping) holds(text string) bool {
	decoder, err := zstd.NewReader(nil)
	s.OK(err)
	defer decoder.Close()
	for _, name := range s.objects("") {
		data, err := s.memory.Get(s.T.Context(), name)
		s.OK(err)
		if bytes.HasPrefix(data, []byte("TARN")) {
			data, err = decoder.DecodeAll(data[5:len(data)-8], nil)
			s.OK(err)
		}
		if bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

// noise returns a value that is too large for an inline file.
func noise(seed uint64) string {
	data := make([]byte, 50_000)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return hex.EncodeToString(data)
}

// forget removes a row from the lake, and asks for a purge.
func (s shipping) forget(where string) {
	_, err := s.Delete(s.T.Context(), where)
	s.OK(err)
	s.ForgetHistory()
	s.OK((*handle.Lake)(s.Lake).Engine().Log.RequestPurge(s.T.Context()))
}

func TestWhoeverShipsNextPurges(t *testing.T) {
	const secret = "ada@example.com"
	start := func(t *testing.T) shipping {
		s := newShipping(t)
		s.put("1,1," + secret + " 2,2,b")
		s.ship()
		s.Equal(s.holds(secret), true)
		return s
	}
	purged := func(s shipping) {
		s.T.Helper()
		s.Equal(s.remote().PurgePending, false)
		s.Equal(s.holds(secret), false)
		s.newest().HasRows("2,2,b")
	}
	t.Run("a later backup", func(t *testing.T) {
		s := start(t)
		s.forget("id = 1")
		s.Equal(s.remote().PurgePending, true)
		s.ship()
		purged(s)
	})
	t.Run("a running shipper", func(t *testing.T) {
		s := start(t)
		s.replicate(quickly)
		s.forget("id = 1")
		s.waitShipped()
		purged(s)
	})
	t.Run("a file that shares its object with another table's", func(t *testing.T) {
		s := start(t)
		other := s.Sibling("other")
		other.Put("id:int64,n:int64,text 1,1," + noise(1))
		for _, f := range []*tabletest.Fixture{s.Fixture, other} {
			f.Put("id:int64,text 1," + noise(2))
		}
		s.ship()
		packs := func() []string {
			return slices.DeleteFunc(s.objects("data/"), func(name string) bool { return !strings.HasSuffix(name, ".pack") })
		}
		before := packs()
		s.Equal(len(before), 1)
		s.forget("id = 1")
		s.ship()
		s.Equal(slices.Contains(packs(), before[0]), false)
		purged(s)
	})
	t.Run("the heir of a lake that died while purging", func(t *testing.T) {
		s := start(t)
		s.forget("id = 1")
		s.onCall(storetest.Delete, "", func() storetest.Fault { return storetest.Fault{Fail: true} })
		stop := s.replicate(quickly)
		s.eventually("the purge has begun", func() bool { return len(s.objects("oldest/")) > 0 })
		s.OK(stop())
		heir := s.newest()
		s.Equal(heir.remote().PurgePending, true)
		heir.ship()
		purged(heir)
	})
}
