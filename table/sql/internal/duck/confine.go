//go:build cgo

package duck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
)

// allowedTableFunctions are those of DuckDB's that a confined database keeps. It denies all others, and so any that a later
// DuckDB adds.
var allowedTableFunctions = []string{
	"range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree", "summary", "histogram",
	"pg_timezone_names", "icu_calendar_names", "pragma_collations", "pragma_version", "duckdb_keywords", "duckdb_functions", "duckdb_types",
	tokenizer,
}

// deniedScalars show the process or other connections, bind SQL that is a value, or trust bytes to be DuckDB's own.
var deniedScalars = []string{
	"current_setting", "current_connection_id", "current_query_id", "current_transaction_id", "txid_current", "get_block_size", "write_log",
	"json_serialize_plan", "index_key", "to_aggregate_state",
}

const (
	tokenizer   = "sql_tokenize"
	deniedWords = "SQL from a client reaches only the lake's tables: no file, setting or other session"
)

// spillShare is how many times its memory a confined database may spill, since the lake may be on the same disk.
const spillShare = 16

func confinedSettings(c Config) string {
	// The folder of secrets and the proxy would come from the environment.
	settings := fmt.Sprintf(`SET GLOBAL max_temp_directory_size = '%dB';
		SET GLOBAL allow_persistent_secrets = false; SET GLOBAL secret_directory = '';
		SET GLOBAL http_proxy = ''; SET GLOBAL http_proxy_username = ''; SET GLOBAL http_proxy_password = '';`, spillShare*c.Memory)
	if hasCeiling {
		settings += fmt.Sprintf("SET GLOBAL external_threads = %d;", c.Threads)
	}
	return settings
}

// confine finds the functions to deny. checkCalls refuses the SQL that names one. DuckDB also calls table functions of its own
// accord, for a file's name or a system view, so each of those gets a macro in front of it.
func (db *Database) confine(config Config) (err error) {
	if db.stopWorkers, err = startWorkers(db.handle, config.Threads-1); err != nil {
		return err
	}
	db.room = semaphore.NewWeighted(config.Memory / 2)
	c, err := db.Connect(context.Background(), nil)
	if err != nil {
		return err
	}
	defer c.Close()
	names, err := c.tableFunctions()
	if err != nil {
		return err
	}
	denied, macros := map[string]bool{}, "BEGIN;"+depthMacros()
	for _, name := range deniedScalars {
		denied[name] = true
	}
	for _, name := range names {
		isOwn := slices.ContainsFunc(config.Functions, func(f Function) bool { return f.Name == strings.TrimPrefix(name, "tarn_") })
		if !isOwn && !slices.Contains(allowedTableFunctions, name) {
			denied[name] = true
			// The error depends on the argument, so that it comes with a call and not now.
			macros += fmt.Sprintf("CREATE MACRO %s(a := '', deprecated := 0) AS TABLE FROM range(error(%s || a[:0])::BIGINT);",
				lex.QuoteName(name), lex.QuoteString(deniedWords))
		}
	}
	db.denied = denied
	return runScript(c.handle, macros+"COMMIT")
}

// knownTableFunctions are DuckDB's, once some database has listed them, which takes longer than starting it.
var knownTableFunctions atomic.Pointer[[]string]

func (c *Conn) tableFunctions() ([]string, error) {
	if known := knownTableFunctions.Load(); known != nil {
		return *known, nil
	}
	rows, err := c.Strings("SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type IN ('table', 'table_macro')", 1)
	names := slices.Concat(rows...)
	if err == nil {
		knownTableFunctions.Store(&names)
	}
	return names, err
}

// denies takes a name in lower case.
func (db *Database) denies(name string) bool {
	return db.denied[name] || strings.HasPrefix(name, "__internal") || strings.HasPrefix(name, "variant_")
}

func (db *Database) confined() bool { return db.denied != nil }

// checkCalls refuses SQL that calls a denied function or has another statement within it. DuckDB's own tokens decide that, so no
// text can mean one thing here and another there. They are asked for only if the bare text looks suspect.
func (c *Conn) checkCalls(text string) error {
	if !c.db.confined() || c.tokenizing {
		return nil
	}
	lower := strings.ToLower(text)
	if !c.db.hasSuspectCall(lower) && !strings.Contains(lower, ";") && !strings.Contains(lower, "copy") && !strings.Contains(lower, "variant") {
		return nil
	}
	c.tokenizing = true
	defer func() { c.tokenizing = false }()
	rows, err := c.Strings(fmt.Sprintf("SELECT lower(word) FROM %s(%s) WHERE token_type <> 'COMMENT'", tokenizer, lex.QuoteString(text)), 1)
	if err != nil {
		return err
	}
	words := slices.Concat([]string{"", ""}, slices.Concat(rows...), []string{""})
	if namesVariant(words) {
		return errVariant
	}
	for i := 2; i < len(words)-1; i++ {
		switch word := words[i]; {
		case c.db.denies(strings.Trim(word, `"`)) && words[i+1] == "(":
			return errDenied(strings.Trim(word, `"`))
		case slices.Contains(guardedFunctions, strings.Trim(word, `"`)) && words[i-1] == "." && words[i+1] == "(": // which might pass its macro
			return fault.Deniedf("call %s with no dot before it", word)
		case word == ";":
			return errDenied("a statement within a statement")
		case word == "copy" && words[i-1] == "(" && (words[i-2] == "as" || words[i-2] == "materialized"):
			return errDenied("COPY")
		case hasOddSpace(word): // which DuckDB's parser takes for a space, and its tokenizer for a letter
			return fault.Invalidf("the SQL has an invisible character or an unusual space in %.40q; use plain spaces", word)
		}
	}
	return nil
}

func errDenied(what string) error { return fault.Deniedf("%s is not allowed: %s", what, deniedWords) }

func hasOddSpace(token string) bool {
	bare := token[:lex.Prefix(token, func(r rune) bool { return r != '"' && r != '\'' })]
	return !strings.HasPrefix(token, "$") && strings.ContainsFunc(bare, func(r rune) bool { return unicode.In(r, unicode.Z, unicode.Cf) })
}

// hasSuspectCall reports whether a denied or guarded name stands anywhere in a text, which is in lower case, before what may lead to a bracket.
func (db *Database) hasSuspectCall(text string) bool {
	inName := func(r rune) bool { return r < utf8.RuneSelf && (r == '_' || unicode.IsLetter(r)) }
	for text != "" {
		text = text[lex.Prefix(text, func(r rune) bool { return !inName(r) }):]
		name := text[:lex.Prefix(text, func(r rune) bool { return inName(r) || lex.IsDigit(r) })]
		text = text[len(name):]
		next := strings.TrimLeftFunc(text, func(r rune) bool { return r <= ' ' || r == '"' || r >= utf8.RuneSelf })
		if next != "" && strings.Contains("(/-", next[:1]) && (db.denies(name) || slices.Contains(guardedFunctions, name)) {
			return true
		}
	}
	return false
}
