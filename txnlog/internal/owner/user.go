package owner

import (
	"context"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// The operations on users.
var (
	// Users returns all users, by name.
	Users = fromStore(40, 0, (*Owner).users)
	// PutUser adds a user, or replaces one.
	PutUser = lakeStep(125, 0, (*step).putUser)
	// DropUser removes a user.
	DropUser = lakeStep(126, 0, (*step).dropUser)
)

// UserList is all users.
type UserList struct {
	Users []manifest.User `cbor:"Users,omitzero"`
}

// PutUserRequest has a user, and says whether it may take the place of one with its name.
type PutUserRequest struct {
	User    manifest.User `cbor:"User"`
	Replace bool          `cbor:"Replace,omitzero"`
}

func (o *Owner) users(context.Context, manifest.TableID, None) (list UserList, err error) {
	err = scan(o.Store, record.Users(), record.Users().End(), func(_ record.Key, u *manifest.User) (bool, error) {
		list.Users = append(list.Users, *u)
		return true, nil
	})
	return list, err
}

func (s *step) putUser(_ manifest.TableID, q PutUserRequest, _ *None) error {
	key := record.User(q.User.Name)
	switch old, err := s.Store.Get(key); {
	case err != nil:
		return err
	case old != nil && !q.Replace:
		return fault.Errorf(fault.ErrExists, "user %q already exists", q.User.Name)
	}
	set(s, key, &q.User)
	return s.Store.Declare(store.NewestFormat)
}

func (s *step) dropUser(_ manifest.TableID, q Named, _ *None) error {
	key := record.User(q.Name)
	switch old, err := s.Store.Get(key); {
	case err != nil:
		return err
	case old == nil:
		return fault.NotFoundf("there is no user %q", q.Name)
	}
	s.delete(key)
	return nil
}
