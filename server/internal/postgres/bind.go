//go:build cgo

package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tarnlake/tarn/server/internal/postgres/catalog"
	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
)

// bind returns a portal of a statement with values for its parameters. A query by key is answered at once.
func (s *session) bind(st *statement, raw [][]byte, formats formats) (*portal, error) {
	if err := s.checkNotFailed(st.command); err != nil {
		return nil, err
	}
	values, typed := make([]any, len(raw), len(raw)+len(st.sources)), true
	for i, t := range st.params {
		if t == nil && formats.inBinary(i) {
			return s.describeAndBind(st, raw, formats)
		}
		var err error
		if values[i], err = cmp.Or(t, value.Text).Decode(raw[i], formats.inBinary(i)); err != nil {
			return nil, fmt.Errorf("parameter $%d: %w", i+1, err)
		}
		typed = typed && t != nil
	}
	p := &portal{statement: st, told: st.told}
	if st.tokens == nil {
		return p, nil
	}
	p.sql, p.values = st.render(values), values
	if st.command == nil && !st.writes && st.sources == nil { // a lookup takes only text that means the same whatever its type
		if row := s.conn().TryLookup(s.ctx, p.sql, values...); row != nil {
			p.lookedUp = true
			return p, p.hold(row)
		}
	}
	if !typed {
		return s.describeAndBind(st, raw, formats)
	}
	return p, nil
}

func (s *session) describeAndBind(st *statement, raw [][]byte, formats formats) (*portal, error) {
	if err := s.describe(st); err != nil {
		return nil, err
	}
	return s.bind(st, raw, formats)
}

// withSources returns the values that a portal's SQL takes: its client's, and what the catalog needs to know.
func (s *session) withSources(ctx context.Context, p *portal) ([]any, error) {
	values := p.values
	for _, source := range p.sources {
		var data string
		var err error
		if source == catalog.Settings {
			data, err = s.settingsJSON()
		} else {
			data, err = catalog.Lake(ctx, s.server.Lake, s.tx.lakeTx(), source)
		}
		if values = append(values, data); err != nil {
			return nil, err
		}
	}
	return values[:p.tokens.Params()], nil // a client may declare more than it uses
}

// render returns the statement's SQL, with a cast of each parameter that has a type.
func (st *statement) render(values []any) string {
	same := st.text != ""
	if st.casts == nil {
		st.casts = make([]string, len(st.params))
	}
	for i, t := range st.params {
		var cast string
		if t != nil {
			cast = t.Cast(values[i])
		}
		same, st.casts[i] = same && cast == st.casts[i], cast
	}
	if !same {
		st.text = st.tokens.Render(func(t dialect.Token) string {
			if n := t.Number(); n <= len(st.casts) && st.casts[n-1] != "" {
				return " CAST(" + t.Text + " AS " + st.casts[n-1] + ")"
			}
			return t.Text
		})
	}
	return st.text
}
