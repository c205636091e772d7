package core

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/table"
)

// Account is a user as the server knows it. A user who is changed gets a new one.
type Account struct {
	table.User
	// Known is false for a name that no user has. Its verifier then matches no password, and its salt stays the same, so that
	// a client cannot tell which names exist.
	Known bool
	// Life ends when the user is dropped or changed. Its cause is then ErrRevoked.
	Life context.Context

	revoke context.CancelCauseFunc
	mu     sync.Mutex // held while a password is checked
	proven []byte     // the keyed hash of the password that matched
}

// ErrRevoked ends the sessions of a user.
var ErrRevoked = errors.New("the user was dropped or changed")

const (
	requestStaleness = 10 * time.Millisecond  // how old the list of users may be when a request begins
	sessionStaleness = 250 * time.Millisecond // and while it runs
)

// accounts follow the lake's users.
type accounts struct {
	lake     *table.Lake
	decoy    table.Verifier // of the first user, and so as secret and as lasting as one
	list     atomic.Pointer[accountList]
	reading  sync.Mutex // held while the list is renewed
	deriving sync.Mutex // held while a password is hashed, so that guesses can take one core at most
}

type accountList struct {
	byName map[string]*Account
	readAt time.Time
}

func (s *accounts) start(ctx context.Context, lake *table.Lake) error {
	users, err := lake.Users(ctx)
	if err != nil {
		return err
	}
	if len(users) == 0 {
		return Errorf(table.ErrInvalid, "the lake has no user, so no one could connect; add one with tarn user add NAME")
	}
	s.lake, s.decoy = lake, users[0].Verifier
	s.list.Store(new(accountList))
	return s.renew(ctx)
}

func (s *accounts) watch(ctx context.Context, logger *slog.Logger) {
	for tick, failing := time.Tick(sessionStaleness), false; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		err := s.renew(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			logger.Warn("cannot read the users, and goes on with those that were last read", "error", err)
		}
		failing = err != nil
	}
}

// renew makes the list at least as new as the call.
func (s *accounts) renew(ctx context.Context) error {
	called := time.Now()
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.list.Load().readAt.After(called) {
		return nil
	}
	return s.read(ctx)
}

// read replaces the list, and revokes the accounts that it loses. The caller holds s.reading.
func (s *accounts) read(ctx context.Context) error {
	old, next := s.list.Load(), &accountList{map[string]*Account{}, time.Now()}
	users, err := s.lake.Users(ctx)
	if err != nil { // those who waited for this attempt do not each wait for another
		s.list.Store(&accountList{old.byName, time.Now()})
		return err
	}
	for _, u := range users {
		a := old.byName[u.Name]
		if a == nil || a.User != u {
			a = &Account{User: u, Known: true}
			a.Life, a.revoke = context.WithCancelCause(context.Background())
		}
		next.byName[u.Name] = a
	}
	s.list.Store(next)
	for name, a := range old.byName {
		if next.byName[name] != a {
			a.revoke(ErrRevoked)
		}
	}
	return nil
}

// Account returns that of a name, as the lake has it now. It is never nil.
func (c *Core) Account(name string) *Account {
	s := &c.accounts
	_ = s.renew(context.Background()) // watch reports a failure
	if a := s.list.Load().byName[name]; a != nil {
		return a
	}
	decoy := table.Verifier{Iterations: s.decoy.Iterations, Salt: [16]byte(keyedHash(s.decoy, name))}
	return &Account{User: table.User{Name: name, Verifier: decoy}, Life: context.Background()}
}

// Current reports whether an account is still its user's. It is quick enough for every request.
func (c *Core) Current(a *Account) bool {
	s := &c.accounts
	if time.Since(s.list.Load().readAt) > requestStaleness && s.reading.TryLock() {
		_ = s.read(context.Background()) // watch reports a failure
		s.reading.Unlock()
	}
	return s.list.Load().byName[a.Name] == a
}

// Authenticate returns the account of a name and a password, or nil.
//
// A password that has matched once is known again by a quick hash. That does not let anyone guess faster, even by hanging
// up on a late answer: each wrong guess holds the account for the whole slow hash, and the next waits behind it.
func (c *Core) Authenticate(name, password string) *Account {
	a := c.Account(name)
	hash := keyedHash(a.Verifier, password)
	a.mu.Lock()
	defer a.mu.Unlock()
	if hmac.Equal(hash, a.proven) {
		return a
	}
	c.accounts.deriving.Lock()
	defer c.accounts.deriving.Unlock()
	if !a.Verifier.Matches(password) {
		return nil
	}
	a.proven = hash
	return a
}

func keyedHash(key table.Verifier, text string) []byte {
	mac := hmac.New(sha256.New, key.StoredKey[:])
	mac.Write([]byte("tarn\x00" + text)) // which starts no message that SCRAM signs with this key
	return mac.Sum(nil)
}
