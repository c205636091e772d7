package remote_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
)

func TestShippingAgainUploadsOnlyWhatIsMissing(t *testing.T) {
	s := newShipping(t)
	s.putFile(1)
	for i := range 200 {
		s.put(fmt.Sprintf("-%d,%[1]d,%x", i+1, i*i*7919))
	}
	first := s.ship()
	s.Equal(first.Files, s.DataFiles(""))
	s.OK(s.Lake.Close())
	s = s.opened(s.Dir)

	s.Equal(s.ship(), remote.Shipped{})
	s.put("-1,0,changed")
	if again := s.ship(); again.Files != 0 || again.Bytes > 2000 || s.store.Counts().Sent > 2000 {
		t.Fatalf("one row took %+v and %+v, after %+v", again, s.store.Counts(), first)
	}
	s.newest().Gets(table.Key{-1}, "-1,0,changed")
}

func TestAShipmentThatWasCutOffIsGoneOnWith(t *testing.T) {
	s := newShipping(t)
	s.putFile(1)
	ctx, cancel := context.WithCancel(t.Context())
	s.onCall(storetest.Create, "segments/", func() storetest.Fault { cancel(); return storetest.Fault{} })
	s.Fails(tabletest.ErrorOf(remote.Ship(ctx, s.Lake, s.store, remote.ShipOptions{})), context.Canceled)
	s.Fails(s.tryRecover(remote.RecoverOptions{}), table.ErrNotFound, "nothing has been shipped")
	s.store.SetRule(nil)
	s.Equal(s.ship().Files, 0)
	s.newest().HasScrambled(4000, 4000)
}

func TestAShipperInAnotherProcessLivesThroughATakeover(t *testing.T) {
	s := newShipping(t)
	other := shipping{s.Joined(), s.memory, s.store}
	stop := other.replicate(quickly)
	s.put("1,1,a")
	s.waitShipped()
	s.newest().HasRows("1,1,a")

	s.put("2,2,b")
	s.OK(s.Lake.Close())
	other.put("3,3,c")
	other.waitShipped()
	other.newest().HasRows("1,1,a 2,2,b 3,3,c")
	s.OK(stop())
}

func TestShippersOfOneLakeTakeTurns(t *testing.T) {
	s := newShipping(t)
	stopFirst := s.replicate(quickly)
	s.waitShipped()
	other := shipping{s.Joined(), s.memory, storetest.Wrap(s.memory)}
	other.replicate(quickly)
	s.put("1,1,a")
	s.Equal(other.ship(), remote.Shipped{}) // it waits for the first
	s.Equal(other.store.Counts().Calls, 0)
	s.newest().HasRows("1,1,a")

	s.OK(stopFirst())
	s.put("2,2,b")
	s.waitShipped()
	s.newest().HasRows("1,1,a 2,2,b")
}

func TestStoppingShipsTheLastCommits(t *testing.T) {
	s := newShipping(t)
	stop := s.replicate(remote.ShipOptions{Interval: time.Hour})
	s.waitShipped()
	s.put("1,1,a")
	s.OK(stop())
	s.newest().HasRows("1,1,a")
}

func TestAReplicaRefusesToWaitForAShipment(t *testing.T) {
	s := newShipping(t)
	s.ship()
	replica, err := remote.OpenReplica(t.Context(), s.store, remote.ReplicaOptions{Cache: t.TempDir()})
	s.OK(err)
	defer replica.Close()
	s.Fails(replica.WaitShipped(t.Context()), table.ErrInvalid, "is a replica")
}

func TestAnIdleWriterMakesNoRequest(t *testing.T) {
	s := newShipping(t)
	s.put("1,1,a")
	last := make(chan struct{}) // the look for Iceberg tables, which follows the first shipment
	s.onCall(storetest.List, "iceberg/", sync.OnceValue(func() storetest.Fault { close(last); return storetest.Fault{} }))
	s.replicate(quickly)
	<-last
	before := s.store.Counts()
	s.Joined().HasRows("1,1,a")
	s.OK(s.Maintain(t.Context()))
	time.Sleep(200 * time.Millisecond)
	s.Equal(s.store.Counts(), before)
}

func TestManyCommitsShareOneWrite(t *testing.T) {
	s := newShipping(t)
	stop := s.replicate(remote.ShipOptions{Interval: time.Hour})
	s.waitShipped()
	before := s.store.Counts().Writes
	for i := range 100 {
		s.put(fmt.Sprintf("%d,1,a", i))
	}
	s.OK(stop())
	s.Equal(s.store.Counts().Writes-before, 2) // a segment, and its mark
}

func TestAnOutageDelaysShippingAndShowsAsLag(t *testing.T) {
	s := newShipping(t)
	s.replicate(quickly)
	s.waitShipped()
	s.Equal(s.remote().Lag, time.Duration(0))
	s.store.SetRule(func(storetest.Call) storetest.Fault { return storetest.Fault{Fail: true} })
	commit := s.put("1,1,a")
	s.put("2,2,b")
	s.eventually("the failure shows", func() bool { return s.remote().LastError != "" })
	if r := s.Described().Remotes[0]; !r.Shipping || r.Lag <= 0 || r.BehindSince.Sub(commit).Abs() > r.Lag/2 {
		t.Fatalf("after a commit at %v: %+v", commit, r)
	}
	var page bytes.Buffer
	s.OK(s.Lake.WriteMetrics(t.Context(), &page))
	if text := page.String(); !strings.Contains(text, `tarn_remote_failing{remote="memory://remote"} 1`) || strings.Contains(text, `tarn_remote_lag_seconds{remote="memory://remote"} 0`+"\n") {
		t.Fatal(text)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	s.Fails(s.Lake.WaitShipped(ctx), context.DeadlineExceeded)

	s.store.SetRule(nil)
	s.waitShipped()
	s.newest().HasRows("1,1,a 2,2,b")
	s.eventually("all is well", func() bool { return s.remote().LastError == "" && s.remote().Lag == 0 })
}

func TestNeitherAStalledNorAnAbsentShipperHoldsAnythingBack(t *testing.T) {
	s := newShipping(t)
	stop := s.replicate(quickly)
	s.waitShipped()
	stalled, resume := make(chan struct{}), make(chan struct{})
	s.onCall(storetest.Put, "data/", sync.OnceValue(func() storetest.Fault {
		close(stalled)
		<-resume
		return storetest.Fault{}
	}))
	s.putFile(1)
	<-stalled
	s.putFile(2)
	s.Equal(s.ForgetHistory().Oldest, 2)
	s.Equal(s.Described().HistoryBytes, 0)
	close(resume)
	s.waitShipped()
	s.newest().HasScrambled(4000, 8000)

	s.OK(stop())
	s.putFile(3)
	s.Equal(s.ForgetHistory().Oldest, 3)
	s.ship()
	s.newest().HasScrambled(4000, 12000)
}

func TestAShipperThatFallsFarBehindCatchesUp(t *testing.T) {
	s := newShipping(t)
	stop := s.replicate(remote.ShipOptions{Interval: time.Hour})
	s.waitShipped()
	stream, err := s.OpenStream(t.Context(), "s", table.StreamOptions{})
	s.OK(err)
	state := make([]byte, 1<<16)
	for i := range 1050 { // more than the owner keeps for a shipper
		state[0] = byte(i)
		s.OK(tabletest.ErrorOf(stream.Write(t.Context(), tabletest.Rows(fmt.Sprintf("id:int64,n:int64 1,%d", i)), table.Checkpoint{State: state})))
	}
	s.OK(stop())
	s.newest().HasRows("1,1049,")
}

func TestADamagedOrMissingFileOfTheLakeIsNotShipped(t *testing.T) {
	s := newShipping(t)
	s.ship()
	s.putFile(1)
	paths, err := filepath.Glob(filepath.Join(s.Dir, "data", "*", "*"))
	s.OK(err)
	data, err := os.ReadFile(paths[0])
	s.OK(err)
	data[10] ^= 1
	s.OK(os.WriteFile(paths[0], data, 0o600))
	s.Fails(s.tryShip(remote.ShipOptions{}), table.ErrCorrupt, paths[0])
	s.OK(os.Remove(paths[0]))
	s.Fails(s.tryShip(remote.ShipOptions{}), table.ErrCorrupt, paths[0], "missing")
	s.newest().HasRows("")
}

func TestShippingMendsARemoteThatHasLostObjects(t *testing.T) {
	for _, lost := range []string{"data/", "parts/", "segments/", ""} {
		t.Run(lost, func(t *testing.T) {
			s := newShipping(t)
			s.putFile(1)
			s.ship()
			s.putFile(2)
			s.ship()
			names := s.objects(lost)
			if lost != "" {
				names = names[:1]
			}
			s.OK(s.memory.Delete(t.Context(), names...))
			s.ship()
			s.newest().HasScrambled(4000, 8000)
		})
	}
}

func TestARunningShipperNoticesThatTheRemoteWasEmptied(t *testing.T) {
	s := newShipping(t)
	s.putFile(1)
	s.replicate(quickly)
	s.waitShipped()
	s.OK(s.memory.Delete(t.Context(), s.objects("")...))
	s.putFile(2)
	s.waitShipped()
	s.newest().HasScrambled(4000, 8000)
}

func TestALakeShipsToSeveralRemotes(t *testing.T) {
	s := newShipping(t)
	folder, err := remote.Folder("file://" + t.TempDir())
	s.OK(err)
	for _, rows := range []string{"1,1,a", "2,2,b"} {
		s.put(rows)
		s.ship()
		s.OK(tabletest.ErrorOf(remote.Ship(t.Context(), s.Lake, folder, remote.ShipOptions{})))
	}
	remotes, err := s.Lake.Remotes(t.Context())
	s.OK(err)
	s.Equal(len(remotes), 2)
	s.Equal(remotes[0].Lag+remotes[1].Lag, time.Duration(0))
	dir := t.TempDir()
	s.OK(tabletest.ErrorOf(remote.Recover(t.Context(), folder, dir, remote.RecoverOptions{})))
	s.opened(dir).HasRows("1,1,a 2,2,b")
}
