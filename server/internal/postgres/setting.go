//go:build cgo

package postgres

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnlake/tarn/server/internal/postgres/catalog"
	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// The settings that change what a session does.
const (
	statementTimeout = "statement_timeout"
	idleTimeout      = "idle_in_transaction_session_timeout"
	defaultReadOnly  = "default_transaction_read_only"
	nowReadOnly      = "transaction_read_only"
)

// setting is one that SET and SHOW know.
type setting struct {
	name, initial string
	reported      bool                         // the client is told of each change
	take          func(string) (string, error) // checks a value, and returns it as it is shown. Nil if there can be no other
}

// known are the settings, by their names in lower case. One that would change an answer takes only what tarn does anyway.
// Those that tune PostgreSQL take anything, and change nothing.
var known = byName([]setting{
	{"server_version", catalog.Version, true, nil},
	{"server_version_num", "170000", false, nil},
	{"server_encoding", "UTF8", true, nil},
	{"integer_datetimes", "on", true, nil},
	{"is_superuser", "off", true, nil},
	{"in_hot_standby", "off", true, nil},
	{"session_authorization", "", true, nil},
	{"role", "none", false, nil},
	{"max_connections", "", false, nil},
	{"max_identifier_length", "255", false, nil},
	{"max_index_keys", "32", false, nil},
	{"lc_collate", "C", false, nil},
	{"lc_ctype", "C", false, nil},
	{"default_table_access_method", "heap", false, nil},

	{"client_encoding", "UTF8", true, only("UTF8", `utf-?8|unicode|sql_ascii`, "all text is UTF8")},
	{"DateStyle", "ISO, MDY", true, only("ISO, MDY", `(iso|mdy|dmy|ymd|[, ])+`, "dates are written as ISO does")},
	{"TimeZone", "UTC", true, only("UTC", `(etc/)?(utc|gmt|uct|zulu|universal)([-+]?0+(:00)?)?|z|[-+]?0+(:00)?`, "sessions are in UTC; convert with AT TIME ZONE")},
	{"standard_conforming_strings", "on", true, only("on", `on|true`, `a backslash escapes only in E'…'`)},
	{"bytea_output", "hex", false, only("hex", `hex`, "bytes are written in hexadecimal")},
	{"transaction_isolation", "repeatable read", false, isolation},
	{"default_transaction_isolation", "repeatable read", false, isolation},

	{statementTimeout, "0", false, takeDuration},
	{idleTimeout, "0", false, takeDuration},
	{defaultReadOnly, "off", true, takeBool},
	{nowReadOnly, "off", false, takeBool},

	{"application_name", "", true, anything},
	{"IntervalStyle", "postgres", true, anything},
	{"search_path", "public", false, anything},
	{"extra_float_digits", "1", false, anything},
	{"client_min_messages", "notice", false, anything},
	{"lock_timeout", "0", false, takeDuration},
	{"synchronous_commit", "on", false, anything},
	{"row_security", "on", false, anything},
	{"check_function_bodies", "on", false, anything},
	{"escape_string_warning", "on", false, anything},
	{"default_transaction_deferrable", "off", false, anything},
	{"jit", "off", false, anything},
	{"geqo", "on", false, anything},
	{"work_mem", "4MB", false, anything},
	{"lc_messages", "C", false, anything},
	{"lc_monetary", "C", false, anything},
	{"xmloption", "content", false, anything},
})

func byName(all []setting) map[string]setting {
	named := map[string]setting{}
	for _, s := range all {
		named[dialect.Fold(s.name)] = s
	}
	return named
}

var isolation = only("repeatable read", `repeatable read|read (un)?committed`, "a transaction reads a snapshot and only its writes are checked")

func anything(text string) (string, error) { return text, nil }

// only takes the spellings of the one value that a setting can have.
func only(value, spellings, why string) func(string) (string, error) {
	pattern := regexp.MustCompile(`(?i)^'?(` + spellings + `)'?$`)
	return func(text string) (string, error) {
		if !pattern.MatchString(text) {
			return "", sqlstate.NotSupported.Errorf("%.40q is not supported: %s", text, why)
		}
		return value, nil
	}
}

func takeBool(text string) (string, error) {
	value, ok := dialect.ParseBool(text)
	if !ok {
		return "", sqlstate.BadParameterValue.Errorf("%.40q is neither on nor off", text)
	}
	return onOff(value), nil
}

func onOff(value bool) string {
	if value {
		return "on"
	}
	return "off"
}

type unit struct {
	name string
	size time.Duration
}

var units = []unit{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}

// parseDuration reads a number and a unit. Without one, it counts milliseconds.
func parseDuration(text string) (_ time.Duration, ok bool) {
	number := strings.TrimRight(text, "dhmins")
	at := slices.IndexFunc(units, func(u unit) bool { return u.name == cmp.Or(text[len(number):], "ms") })
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if ok = err == nil && at >= 0 && n >= 0 && n*float64(units[at].size) < 1<<62; !ok {
		return 0, false
	}
	return time.Duration(n * float64(units[at].size)).Round(time.Millisecond), true
}

func takeDuration(text string) (string, error) {
	d, ok := parseDuration(text)
	if !ok {
		return "", sqlstate.BadParameterValue.Errorf("%.40q is no duration; give milliseconds, or a number with ms, s, min, h or d", text)
	} else if d == 0 {
		return "0", nil
	}
	u := units[slices.IndexFunc(units, func(u unit) bool { return d%u.size == 0 })]
	return strconv.FormatInt(int64(d/u.size), 10) + u.name, nil
}
