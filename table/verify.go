package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/verify"
)

// Verification is what Verify checked, and what it found.
type Verification struct {
	Tables int      `json:"tables"`
	Files  int      `json:"files"` // with the small commits that are kept in the timeline
	Bytes  int64    `json:"bytes"`
	Damage []Damage `json:"damage"`
}

// Damage is one damaged file, or one broken invariant, and what it affects.
type Damage struct {
	Table   string `json:"table,omitempty"` // empty if it is in the timeline, which all tables share
	File    string `json:"file,omitempty"`  // the path of a data file
	Problem string `json:"problem"`

	Partitions []string     `json:"partitions,omitempty"` // none if the table is not partitioned
	Commits    *CommitRange `json:"commits,omitempty"`    // those at which a read may need the file
	Streams    []string     `json:"streams,omitempty"`    // those with a prepared epoch that needs it
	Published  bool         `json:"published,omitempty"`  // an Iceberg snapshot needs it
}

// CommitRange is the commits from one to another, both included.
type CommitRange struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Verify reads all that the lake has stored, history too, and checks every checksum and invariant. Writers and
// readers go on meanwhile. If anything is damaged, the error is ErrCorrupt and the result lists all of it.
func (l *Lake) Verify(ctx context.Context) (v Verification, err error) {
	err = l.eng().Do(ctx, func(ctx context.Context) error {
		r, err := verify.Lake(ctx, l.eng())
		v = Verification{Tables: r.Tables, Files: r.Files, Bytes: r.Bytes, Damage: make([]Damage, len(r.Findings))}
		for i, f := range r.Findings {
			v.Damage[i] = damageOf(f)
		}
		switch {
		case err != nil || len(v.Damage) == 0:
			return err
		case len(v.Damage) == 1:
			return fault.Corruptf("%s", v.Damage[0])
		}
		return fault.Corruptf("%s (and %d more)", v.Damage[0], len(v.Damage)-1)
	})
	return v, err
}

func damageOf(f verify.Finding) Damage {
	d := Damage{File: f.Path, Problem: f.Err.Error(), Published: f.Published}
	if f.Table == nil {
		return d
	}
	d.Table = f.Table.Name
	var partitions []string
	for _, r := range f.Blocks {
		if served, ok := commitsServed(f.Table, &r.Block); ok {
			all := cmp.Or(d.Commits, &served)
			partitions, d.Commits = append(partitions, r.Partition), &CommitRange{min(all.From, served.From), max(all.To, served.To)}
		}
	}
	for _, p := range f.Prepared {
		partitions, d.Streams = append(partitions, p.Partition), append(d.Streams, p.Stream)
	}
	slices.Sort(partitions)
	slices.Sort(d.Streams)
	d.Streams = slices.Compact(d.Streams)
	s := f.Table.Schema()
	for _, partition := range slices.Compact(partitions) {
		if name := describePartition(s, partition); name != "" {
			d.Partitions = append(d.Partitions, name)
		}
	}
	return d
}

// commitsServed returns the first and the last commit that needs a block and can still be read, if any does.
func commitsServed(t *manifest.Table, b *manifest.Block) (CommitRange, bool) {
	r := CommitRange{max(b.First, t.Oldest), min(b.Until-1, t.Commit)}
	for _, tag := range t.Tags {
		if b.Serves(tag.Commit) && r.From > r.To {
			r = CommitRange{tag.Commit, tag.Commit}
		} else if b.Serves(tag.Commit) {
			r = CommitRange{min(r.From, tag.Commit), max(r.To, tag.Commit)}
		}
	}
	return r, r.From <= r.To
}

// String gives the problem and what it affects, on one line.
func (d Damage) String() string {
	var affected []string
	if c := d.Commits; c != nil && c.From == c.To {
		affected = append(affected, fmt.Sprint("commit ", c.From))
	} else if c != nil {
		affected = append(affected, fmt.Sprintf("commits %d to %d", c.From, c.To))
	}
	const shown = 5
	for _, partition := range d.Partitions[:min(len(d.Partitions), shown)] {
		affected = append(affected, "partition "+partition)
	}
	if more := len(d.Partitions) - shown; more > 0 {
		affected = append(affected, fmt.Sprintf("%d more partitions", more))
	}
	for _, stream := range d.Streams {
		affected = append(affected, fmt.Sprintf("a prepared epoch of stream %q", stream))
	}
	if d.Published {
		affected = append(affected, "the Iceberg table")
	}
	problem := strings.ReplaceAll(d.Problem, "\n", "; ")
	switch {
	case d.Table == "":
		return problem
	case len(affected) > 0:
		return fmt.Sprintf("table %q, %s: %s", d.Table, strings.Join(affected, ", "), problem)
	case d.File != "":
		return fmt.Sprintf("table %q, no commit (cleaning will remove the file): %s", d.Table, problem)
	}
	return fmt.Sprintf("table %q: %s", d.Table, problem)
}
