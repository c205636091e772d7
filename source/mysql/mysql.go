// Package mysql mirrors a MySQL database, of version 8 or later, into a lake.
//
// A mirror reads the binary log as a replica does, and makes nothing at the source. The URL is
// mysql://USER:PASSWORD@HOST:PORT/DATABASE, with the client's ssl-mode, ssl-ca, ssl-cert and ssl-key as parameters. The password
// may also come from MYSQL_PWD. It is never stored or printed.
package mysql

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

// Drop stops the named mirror, and forgets its position. The lake keeps the tables.
func Drop(ctx context.Context, lake *table.Lake, url, name string) error {
	db, err := parse(url)
	if err != nil {
		return err
	}
	return mirror.Drop(ctx, lake, db, name)
}
