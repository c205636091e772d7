package remote_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
)

func TestARecoveredLakeGoesOnWithItsStreamsUsersAndHistory(t *testing.T) {
	s, ctx := newShipping(t), t.Context()
	s.replicate(quickly)
	stream, err := s.OpenStream(ctx, "feed", table.StreamOptions{})
	s.OK(err)
	first := tabletest.Rows("id:int64,n:int64 1,1")
	s.OK(tabletest.ErrorOf(stream.Write(ctx, first, table.Checkpoint{Epoch: new(int64(1)), State: []byte("offset 7")})))
	s.OK(tabletest.ErrorOf(s.AddTag(ctx, "first", table.At{})))
	writer, err := stream.NewWriter(ctx, table.WriterOptions{})
	s.OK(err)
	s.OK(writer.Write(ctx, tabletest.ScrambledRows(0, 4000, 1)))
	s.OK(tabletest.ErrorOf(writer.Prepare(ctx, table.Checkpoint{Epoch: new(int64(2))})))
	s.OK(s.Lake.AddUser(ctx, "ada", "secret", table.UserOptions{}))
	s.OK(tabletest.ErrorOf(iceberg.Publish(ctx, s.Table)))
	s.Sibling("dropped").Put("id:int64 1")
	s.OK(s.Lake.Drop(ctx, "dropped"))
	s.waitShipped()

	r := s.newest()
	users, err := r.Lake.Users(ctx)
	s.OK(err)
	s.Equal(users[0].Verifier.Matches("secret"), true)
	s.Equal(r.Described().Publication.Commit, 1)
	stream, err = r.OpenStream(ctx, "feed", table.StreamOptions{})
	s.OK(err)
	status, err := stream.Status(ctx)
	s.OK(err)
	s.Equal(string(status.State), "offset 7")
	s.OK(tabletest.ErrorOf(stream.Write(ctx, first, table.Checkpoint{Epoch: new(int64(1)), State: []byte("offset 7")})))
	s.Equal(r.Described().Commit, 1) // the epoch was known
	s.OK(tabletest.ErrorOf(stream.Commit(ctx, 2)))
	s.Equal(r.Described().Commit, 2)
	r.Gives(r.Scan(ctx, table.Query{At: table.AtTag("first")}), "1,1,")
	s.OK(tabletest.ErrorOf(iceberg.Publish(ctx, r.Table)))
}

func TestARecoveredLakeSaysThatNothingShipsIt(t *testing.T) {
	s := newShipping(t)
	s.ship()
	r := s.newest()
	s.Equal(r.remote().Lag, time.Duration(0))
	r.put("1,1,a")
	s.OK(r.Lake.Close())
	if state := s.opened(r.Dir).remote(); state.Shipping || state.Lag <= 0 || state.URL != s.store.URL() {
		t.Fatalf("%+v", state)
	}
}

func TestRecoveringAtATime(t *testing.T) {
	s := newShipping(t)
	var commits []time.Time
	for _, rows := range []string{"1,1,a", "1,2,b", "1,3,c", "1,4,d"} {
		commits = append(commits, s.put(rows))
		if rows != "1,3,c" {
			s.ship()
		}
	}
	for i, want := range []string{"1,1,a", "1,2,b", "1,2,b", "1,4,d"} {
		s.recovered(remote.RecoverOptions{At: commits[i]}).HasRows(want)
	}
	s.Fails(s.tryRecover(remote.RecoverOptions{At: commits[0].Add(-time.Microsecond)}), table.ErrExpired)
	made, err := remote.Recover(t.Context(), s.store, t.TempDir(), remote.RecoverOptions{At: time.Now()})
	s.OK(err)
	s.Equal(made, remote.Recovered{Moment: commits[3], Newest: true})
}

func TestALostNewestSegmentIsMissed(t *testing.T) {
	s, ctx := newShipping(t), t.Context()
	stop := s.replicate(quickly)
	first := s.put("1,1,a")
	s.waitShipped()
	s.put("2,2,b")
	s.OK(stop())
	lost := slices.Max(s.objects("segments/"))
	s.OK(s.memory.Delete(ctx, lost))
	s.Fails(s.tryRecover(remote.RecoverOptions{}), table.ErrCorrupt, lost)
	s.Fails(s.tryRecover(remote.RecoverOptions{At: time.Now()}), table.ErrCorrupt, lost)
	s.Fails(tabletest.ErrorOf(remote.OpenReplica(ctx, s.store, remote.ReplicaOptions{Cache: t.TempDir()})), table.ErrCorrupt, lost)
	s.recovered(remote.RecoverOptions{At: first}).HasRows("1,1,a")

	s.OK(s.memory.Delete(ctx, "newest"))
	heir := s.newest()
	heir.put("3,3,c")
	heir.ship()
	s.newest().HasRows("1,1,a 3,3,c")
}

func TestRecoveryGoesOnAfterItWasCutOff(t *testing.T) {
	s := newShipping(t)
	for n := range int64(3) {
		s.putFile(n + 1)
		s.ship() // so that no two files share a pack
	}
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	last := slices.Max(s.objects("data/"))
	var others sync.WaitGroup
	others.Add(len(s.objects("data/")) - 1)
	s.onCall(storetest.ReadAt, last, func() storetest.Fault { others.Wait(); cancel(); return storetest.Fault{Fail: true} })
	_, err := remote.Recover(ctx, s.store, dir, remote.RecoverOptions{Progress: func(_, _ int64) { others.Done() }})
	s.Fails(err, context.Canceled)
	s.Fails(tabletest.ErrorOf(table.Open(dir, table.Options{})), table.ErrCorrupt, "cut off")

	// One file that it has was damaged meanwhile, and the remote has moved on.
	paths, err := filepath.Glob(filepath.Join(dir, "data", "1", "*"))
	s.OK(err)
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(last, filepath.Base(path)) })
	s.OK(os.WriteFile(paths[0], bytes.Repeat([]byte{7}, 1<<20), 0o600))
	s.store.SetRule(nil)
	s.Sibling("later")
	s.ship()
	var mu sync.Mutex
	reads := 0
	s.onCall(storetest.ReadAt, "", func() storetest.Fault { mu.Lock(); defer mu.Unlock(); reads++; return storetest.Fault{} })
	s.OK(tabletest.ErrorOf(remote.Recover(t.Context(), s.store, dir, remote.RecoverOptions{})))
	s.Equal(reads, 2)
	s.opened(dir).HasScrambled(4000, 12000)
}

func TestRecoveryLeavesOtherFoldersAlone(t *testing.T) {
	s := newShipping(t)
	s.ship()
	occupied := t.TempDir()
	file := filepath.Join(occupied, "notes")
	s.OK(os.WriteFile(file, nil, 0o600))
	for _, dir := range []string{s.Dir, occupied, file} {
		s.Fails(tabletest.ErrorOf(remote.Recover(t.Context(), s.store, dir, remote.RecoverOptions{})), table.ErrExists, dir)
	}
	entries, err := os.ReadDir(occupied)
	s.OK(err)
	s.Equal(len(entries), 1)
}

func TestAMissingOrDamagedObjectIsCorruptByName(t *testing.T) {
	s, ctx := newShipping(t), t.Context()
	s.putFile(1)
	s.ship()
	s.putFile(2)
	s.shipAndClean()
	for _, rows := range []string{"1,1,a", "2,2,b"} {
		s.put(rows)
		s.ship()
	}
	segments := s.objects("segments/")
	another, err := s.memory.Get(ctx, segments[0])
	s.OK(err)
	for _, name := range slices.Concat(s.objects("data/"), s.objects("parts/"), s.objects("checkpoints/"), segments[1:]) {
		whole, err := s.memory.Get(ctx, name)
		s.OK(err)
		flipped := slices.Clone(whole)
		flipped[len(flipped)/2] ^= 4
		for _, content := range [][]byte{flipped, whole[:len(whole)-1], {}, another, nil, whole} {
			if content != nil {
				s.OK(s.memory.Put(ctx, name, bytes.NewReader(content), int64(len(content))))
			} else {
				s.OK(s.memory.Delete(ctx, name))
			}
			if !bytes.Equal(content, whole) {
				s.Fails(s.tryRecover(remote.RecoverOptions{}), table.ErrCorrupt, name)
			}
		}
	}
	s.newest()
}
