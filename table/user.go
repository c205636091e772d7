package table

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"unicode/utf8"

	"github.com/xdg-go/stringprep"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// User is someone whom package server lets in. Users are kept in the timeline, so backups, remotes and replicas have them
// too. They do not bind a program that opens the lake itself.
type User struct {
	Name     string   `json:"user"`
	Write    bool     `json:"write"` // may change the lake, and not only read it
	Verifier Verifier `json:"-"`
}

// UserOptions say what a new user may do. The zero value is a reader.
type UserOptions struct {
	// Write lets the user change the lake.
	Write bool
	// Replace takes the place of any user of that name, whose sessions then end.
	Replace bool
}

// AddUser adds a user, of whose password it keeps only a [Verifier]. A name that is taken is ErrExists.
func (l *Lake) AddUser(ctx context.Context, name, password string, o UserOptions) error {
	if err := schema.CheckName("user", name); err != nil {
		return err
	}
	switch {
	case strings.Contains(name, ":"):
		return fault.Invalidf("the user name %q holds a colon, which HTTP's Basic authentication cannot send", name)
	case password == "":
		return fault.Invalidf("user %q needs a password", name)
	case strings.Contains(password, "\x00"):
		return fault.Invalidf("the password holds a NUL byte, which PostgreSQL's clients cannot send")
	}
	v := Verifier{Iterations: scramIterations}
	rand.Read(v.Salt[:])
	v, err := v.derive(password)
	if err != nil {
		return err
	}
	return l.eng().Change(ctx, func(ctx context.Context) error {
		return l.eng().Log.PutUser(ctx, manifest.User{Name: name, Write: o.Write, Verifier: manifest.Verifier(v)}, o.Replace)
	})
}

// Users lists the lake's users by name.
func (l *Lake) Users(ctx context.Context) ([]User, error) {
	stored, err := engine.Call(ctx, l.eng(), l.eng().Log.Users)
	var users []User
	for _, u := range stored {
		users = append(users, User{u.Name, u.Write, Verifier(u.Verifier)})
	}
	return users, err
}

// DropUser removes a user, whose sessions then end.
func (l *Lake) DropUser(ctx context.Context, name string) error {
	return l.eng().Change(ctx, func(ctx context.Context) error { return l.eng().Log.DropUser(ctx, name) })
}

// scramIterations is PostgreSQL's default. A client repeats them for each connection.
const scramIterations = 4096

// Verifier is what SCRAM-SHA-256 (RFC 5802 and 7677) keeps of a password. It does not let anyone in, but it lets passwords be
// guessed at leisure, so it should be shown to no one.
type Verifier struct {
	Iterations           int
	Salt                 [16]byte
	StoredKey, ServerKey [sha256.Size]byte
}

// Matches reports whether the verifier was made of a password. It is slow by design: about a millisecond.
func (v Verifier) Matches(password string) bool {
	other, err := v.derive(password)
	return err == nil && hmac.Equal(other.StoredKey[:], v.StoredKey[:])
}

// derive returns the verifier of a password under v's salt and iterations.
func (v Verifier) derive(password string) (Verifier, error) {
	// As in PostgreSQL, a password that SASLprep refuses is taken as it is.
	if prepared, err := stringprep.SASLprep.Prepare(password); err == nil && prepared != "" && utf8.ValidString(password) {
		password = prepared
	}
	salted, err := pbkdf2.Key(sha256.New, password, v.Salt[:], v.Iterations, sha256.Size)
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	v.StoredKey, v.ServerKey = sha256.Sum256(key("Client Key")), [sha256.Size]byte(key("Server Key"))
	return v, err
}
