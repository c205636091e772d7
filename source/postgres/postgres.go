// Package postgres mirrors a PostgreSQL database, of version 15 or later, into a lake.
//
// A mirror makes one replication slot and two publications, whose names begin with tarn_ and its own name. The URL is
// anything that libpq takes, and the password may also come from PGPASSWORD or ~/.pgpass. It is never stored or printed.
package postgres

import (
	"context"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/internal/mirror"
	"github.com/tarnlake/tarn/table"
)

// Mirror copies a database's tables into the lake, and then keeps them fresh. It returns nil when ctx ends, or with
// [source.Options.Once] when it has caught up. It tries again after a dropped connection, and returns [table.ErrFenced] once
// another mirror of its name has started.
func Mirror(ctx context.Context, lake *table.Lake, url string, o source.Options) error {
	db, err := parse(url)
	if err != nil {
		return err
	}
	return mirror.Run(ctx, lake, db, o)
}

// Check compares each of the named mirror's tables with the source's, while both may change. A change that the mirror has yet
// to read is no difference. The name "" is the default mirror's.
func Check(ctx context.Context, lake *table.Lake, url, name string) ([]source.Comparison, error) {
	db, err := parse(url)
	if err != nil {
		return nil, err
	}
	return mirror.Check(ctx, lake, db, name)
}

// Drop stops the named mirror, and removes its slot and publications. The lake keeps the tables.
func Drop(ctx context.Context, lake *table.Lake, url, name string) error {
	db, err := parse(url)
	if err != nil {
		return err
	}
	return mirror.Drop(ctx, lake, db, name)
}
