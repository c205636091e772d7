package processes

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
)

// transfer moves some money from a cell to the savings, and notes its number among the events. Every 16th has more
// events, so that it needs a file.
func transfer(ctx context.Context, lake *table.Lake, number, amount int64) error {
	_, err := lake.Transact(ctx, func(tx *table.Tx) error {
		for name, change := range map[string]int64{"cells": -amount, "savings": amount} {
			accounts, err := typed.OpenIn[cell](ctx, tx, name, typed.Options{})
			if err != nil {
				return err
			}
			c, err := accounts.Get(ctx, rand.N[int64](cellCount))
			if err != nil {
				return err
			}
			if _, err := accounts.Put(ctx, cell{c.ID, c.Value + change}); err != nil {
				return err
			}
		}
		events, err := typed.OpenIn[event](ctx, tx, "events", typed.Options{})
		if err != nil {
			return err
		}
		noted := []event{{number}}
		if number%16 == 0 {
			noted = append(noted, make([]event, 10_000)...)
		}
		_, err = events.Put(ctx, noted...)
		return err
	})
	return err
}

// audit returns the savings at one moment, if the cells lack just as much.
func audit(ctx context.Context, lake *table.Lake) (saved int64, _ error) {
	moment, err := lake.Snapshot(ctx, table.At{})
	if err != nil {
		return 0, err
	}
	defer moment.Close()
	lacking, err1 := sum(ctx, lake, moment, "cells")
	saved, err2 := sum(ctx, lake, moment, "savings")
	if err := errors.Join(err1, err2); err != nil || lacking+saved == 0 {
		return saved, err
	}
	return 0, fmt.Errorf("the cells have %d and the savings %d", lacking, saved)
}

func sum(ctx context.Context, lake *table.Lake, moment *table.LakeSnapshot, name string) (total int64, _ error) {
	accounts, err := typed.Open[cell](ctx, lake, name)
	if err != nil {
		return 0, err
	}
	s, err := moment.Table(ctx, name)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	for c, err := range accounts.At(s).All(ctx) {
		if err != nil {
			return 0, err
		}
		total += c.Value
	}
	return total, nil
}

func backupDir(lake string, number int64) string {
	return fmt.Sprint(filepath.Clean(lake), "-backup-", number)
}

// auditFolder opens a lake that no process has open.
func auditFolder(t *testing.T, dir string) (saved int64) {
	t.Helper()
	lake, err := table.Open(dir, table.Options{MustExist: true, NoMaintenance: true})
	ok(t, err)
	defer lake.Close()
	_, err = lake.Verify(t.Context())
	ok(t, err)
	saved, err = audit(t.Context(), lake)
	ok(t, err)
	return saved
}

// bank makes transfers of 1 in a crowd's lake.
type bank struct {
	*crowd
	last         atomic.Int64
	acknowledged sync.Map
}

func newBank(t *testing.T) *bank {
	dir := newLake(t, t.TempDir())
	lake, err := table.Open(dir, table.Options{})
	ok(t, err)
	savings, err := typed.Open[cell](t.Context(), lake, "savings")
	ok(t, err)
	_, err = savings.Put(t.Context(), cell{ID: 0}, cell{ID: 1}, cell{ID: 2}, cell{ID: 3})
	ok(t, errors.Join(err, lake.Close()))
	return &bank{crowd: crowdIn(t, dir)}
}

func (b *bank) transfer() {
	number := b.last.Add(1)
	if _, answered := b.ask("transfer", number, 1); answered {
		b.acknowledged.Store(number, true)
	}
}

// checkBooks checks that a lake has the money of just those transfers that it has noted, each once, and returns those.
func checkBooks(t *testing.T, dir string) map[int64]int {
	t.Helper()
	saved, counts := auditFolder(t, dir), countEvents(t, dir)
	delete(counts, 0)
	for number, count := range counts {
		if count > 1 {
			t.Errorf("%s has transfer %d %d times", dir, number, count)
		}
	}
	if saved != int64(len(counts)) {
		t.Errorf("%s has saved %d in %d transfers", dir, saved, len(counts))
	}
	return counts
}

// crash kills all children in the middle of some transfers, and checks the lake that they leave.
func (b *bank) crash() {
	var running sync.WaitGroup
	for range 6 {
		running.Go(b.transfer)
	}
	time.Sleep(rand.N(5 * time.Millisecond))
	for i := range b.children {
		_ = b.children[i].Load().cmd.Process.Kill()
	}
	running.Wait()
	for i := range b.children {
		b.children[i].Load().kill()
	}
	counts := checkBooks(b.t, b.dir)
	for number := range b.acknowledged.Range {
		if counts[number.(int64)] == 0 {
			b.t.Errorf("transfer %d was acknowledged, and is lost", number)
		}
	}
}

func TestNoQueryBackupOrRecoveredLakeShowsHalfATransfer(t *testing.T) {
	b := newBank(t)
	var backups []string
	var audits atomic.Int64
	b.harass(6, func(worker int) {
		switch worker {
		case 0:
			time.Sleep(50 * time.Millisecond)
			number := b.last.Add(1)
			if _, answered := b.ask("backup", number, 0); answered {
				backups = append(backups, backupDir(b.dir, number))
			}
		case 1:
			if _, answered := b.ask("audit", 0, 0); answered {
				audits.Add(1)
			}
			if rand.N(10) == 0 {
				b.ask("clean", 0, 0)
			}
		default:
			b.transfer()
		}
	})
	for range 1 + *kills/4 {
		b.crash()
		for i := range b.children {
			b.children[i].Store(start(t, b.dir))
		}
		b.transfer()
	}
	for _, dir := range backups {
		checkBooks(t, dir)
	}
	if len(backups) == 0 || audits.Load() == 0 {
		t.Error("no backup or no query got through")
	}
	t.Logf("%d requests, %d queries and %d backups", b.last.Load(), audits.Load(), len(backups))
}
