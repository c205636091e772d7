package txnlog

import (
	"context"
	"errors"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

// Users lists the lake's users by name.
func (l *Log) Users(ctx context.Context) ([]manifest.User, error) {
	r, err := call(ctx, l, owner.Users, 0, owner.None{})
	if errors.Is(err, errOldOwner) { // the lake has format 1, and so has never had a user
		return nil, nil
	}
	return r.Users, err
}

// PutUser adds a user. A name that is taken is fault.ErrExists, unless its user is to be replaced.
func (l *Log) PutUser(ctx context.Context, u manifest.User, replace bool) error {
	return do(ctx, l, owner.PutUser, 0, owner.PutUserRequest{User: u, Replace: replace})
}

// DropUser removes a user.
func (l *Log) DropUser(ctx context.Context, name string) error {
	return do(ctx, l, owner.DropUser, 0, owner.Named{Name: name})
}

// userRecords returns the users as the timeline stores them.
func (l *Log) userRecords(ctx context.Context) ([]record.Pair, error) {
	users, err := l.Users(ctx)
	if err != nil {
		return nil, err
	}
	records := make([]record.Pair, len(users))
	for i := range users {
		records[i].Key = record.User(users[i].Name)
		if records[i].Value, err = manifest.Encode(&users[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}
