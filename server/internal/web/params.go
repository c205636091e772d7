package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// parseParams sets flags from a query, in its order. A parameter that is none of them is refused, since a mistyped epoch would
// otherwise write its rows twice.
func parseParams(query string, flags ...command.Flag) error {
	given := map[string]bool{}
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		name, escaped, hasValue := strings.Cut(pair, "=")
		at := slices.IndexFunc(flags, func(f command.Flag) bool { return f.Name == name })
		if at < 0 {
			return invalidf("there is no parameter %.100q; this route takes %s", name, namesOf(flags))
		}
		f := flags[at]
		value, err := url.QueryUnescape(escaped)
		if f.Switch != nil && !hasValue {
			value = "true"
		}
		if err == nil {
			err = f.Set(value)
		}
		if err != nil {
			return invalidf("the parameter %s cannot be %.100q: %w", name, value, err)
		}
		given[name] = f.Switch == nil || *f.Switch
	}
	if err := command.Check(flags, func(name string) bool { return given[name] }); err != nil {
		return invalidf("%w", err)
	}
	return nil
}

func namesOf(flags []command.Flag) string {
	if len(flags) == 0 {
		return "none"
	}
	names := make([]string, len(flags))
	for i, f := range flags {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}

// tableWith reads the request's parameters, and returns the table that its path names.
func (r *request) tableWith(flags ...command.Flag) (*table.Table, error) {
	if err := parseParams(r.URL.RawQuery, flags...); err != nil {
		return nil, err
	}
	return r.table()
}

// formatParam says how rows are given.
func formatParam(into *format.Format) command.Flag {
	*into = format.JSONL
	return command.Choice(into, "format", "", "jsonl", "json", "csv", "arrow", "parquet", "table", "spreadsheet")
}

func atParam(into *table.At) command.Flag {
	return command.Flag{Name: "at", Set: func(text string) (err error) {
		if err = command.Name(&text, "", "").Set(text); err == nil {
			*into, err = table.ParseAt(text)
		}
		return err
	}}
}
