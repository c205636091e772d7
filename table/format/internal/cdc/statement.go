package cdc

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tarnlake/tarn/internal/lex"
)

// effect is one thing that a DDL statement does to the rows of a table.
type effect struct {
	kind       effectKind
	table      sqlName
	column, to string // to is a column's new name
	what       string // of altersRows, in words that follow the table's name
}

// sqlName is a table as a statement names it. With no name it stands for all that the qualifier has.
type sqlName struct{ qualifier, name string }

type effectKind uint8

const (
	truncatesTable effectKind = iota
	dropsTable
	renamesTable // to this name or from it
	altersRows
	renamesColumn
	dropsColumn
	addsColumn
	addsFilledColumn // the rows that exist get a value
)

// sqlDialect gives a # comment as a Bad token.
var sqlDialect = lex.Dialect{
	IsSpace: unicode.IsSpace, StartsWord: inName, InWord: inName, NameQuotes: "`\"", CommentEnds: "\n",
	Special: func(text string) (lex.Kind, int) {
		if text[0] == '\'' {
			return lex.Quoted(lex.String, text, true)
		}
		return lex.Bad, lex.Prefix(text, func(r rune) bool { return text[0] == '#' && r != '\n' })
	},
}

func inName(r rune) bool {
	return unicode.In(r, unicode.L, unicode.N) || strings.ContainsRune("_$#", r)
}

// executedComment matches a comment whose content MySQL runs.
var executedComment = regexp.MustCompile(`(?s)/\*M?!\d*(.*?)\*/`)

// tokens are the rest of a statement.
type tokens []lex.Token

// effectsOf reads statements of MySQL, MariaDB and Oracle, as far as they bear on rows.
func effectsOf(sql string) (effects []effect) {
	var all tokens
	for token := range sqlDialect.Tokens(executedComment.ReplaceAllString(sql, " $1 ")) {
		if all == nil && token.Is("INSERT", "UPDATE", "DELETE", "REPLACE") { // Canal may report these, which can be long
			return nil
		} else if token.Kind != lex.Bad {
			all = append(all, token)
		}
	}
	for _, t := range all.split(";") {
		effects = append(effects, t.statement()...)
		if t.seek("BEGIN") { // the rest is the body of a routine, which does not run yet
			break
		}
	}
	return effects
}

// split cuts t at each separator that is outside parentheses.
func (t tokens) split(separator string) (parts []tokens) {
	start, depth := 0, 0
	for i, token := range t {
		switch {
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
		case token.Is(separator) && depth == 0:
			parts, start = append(parts, t[start:i]), i+1
		}
	}
	return append(parts, t[start:])
}

// accept passes over the first of some phrases that t starts with, and reports whether there was one.
func (t *tokens) accept(phrases ...string) bool {
	for _, phrase := range phrases {
		words := strings.Fields(phrase)
		if len(words) <= len(*t) && slices.EqualFunc(words, (*t)[:len(words)], func(word string, token lex.Token) bool { return token.Is(word) }) {
			*t = (*t)[len(words):]
			return true
		}
	}
	return false
}

// seek passes over all up to and including the first of some phrases, and reports whether there was one.
func (t *tokens) seek(phrases ...string) bool {
	for rest := *t; len(rest) > 0; rest = rest[1:] {
		if rest.accept(phrases...) {
			*t = rest
			return true
		}
	}
	return false
}

func (t *tokens) identifier() string {
	if len(*t) == 0 {
		return ""
	}
	word := (*t)[0]
	*t = (*t)[1:]
	return word.Value()
}

func (t *tokens) table() sqlName {
	t.accept("IF EXISTS")
	n := sqlName{name: t.identifier()}
	for t.accept(".") {
		n = sqlName{n.name, t.identifier()}
	}
	if t.accept("WAIT") {
		t.identifier()
	}
	t.accept("NOWAIT")
	return n
}

func (t tokens) statement() (effects []effect) {
	if t.accept("SET STATEMENT") {
		t.seek("FOR")
	}
	switch {
	case t.accept("TRUNCATE TABLE", "TRUNCATE"):
		return []effect{{kind: truncatesTable, table: t.table()}}
	case t.accept("DROP DATABASE", "DROP SCHEMA", "CREATE OR REPLACE DATABASE", "CREATE OR REPLACE SCHEMA"):
		return []effect{{kind: dropsTable, table: sqlName{qualifier: t.table().name}}}
	case t.accept("CREATE OR REPLACE TABLE"):
		return []effect{{kind: dropsTable, table: t.table()}}
	case t.accept("DROP TABLE", "DROP TABLES"):
		for _, item := range t.split(",") {
			effects = append(effects, effect{kind: dropsTable, table: item.table()})
		}
	case t.accept("RENAME USER"):
	case t.accept("RENAME TABLE", "RENAME TABLES", "RENAME"):
		for _, item := range t.split(",") {
			from := item.table()
			item.accept("TO")
			effects = append(effects, effect{kind: renamesTable, table: from}, effect{kind: renamesTable, table: item.table()})
		}
	case t.accept("ALTER TABLE", "ALTER IGNORE TABLE", "ALTER ONLINE TABLE", "ALTER ONLINE IGNORE TABLE"):
		table := t.table()
		for _, clause := range t.split(",") {
			effects = append(effects, clause.alteration(table)...)
		}
	}
	return effects
}

// notColumns are the words after ADD, DROP or RENAME that start something other than a column or a table.
var notColumns = []string{"INDEX", "KEY", "PRIMARY", "UNIQUE", "FOREIGN", "FULLTEXT", "SPATIAL", "CONSTRAINT", "CHECK",
	"PARTITION", "SUBPARTITION", "SYSTEM VERSIONING", "PERIOD FOR", "SUPPLEMENTAL LOG"}

// alteration reads one clause of ALTER TABLE.
func (t tokens) alteration(table sqlName) (effects []effect) {
	altered := func(what string) []effect { return []effect{{kind: altersRows, table: table, what: what}} }
	switch {
	case t.accept("DROP PARTITION", "DROP PARTITIONS", "DROP SUBPARTITION", "DROP SUBPARTITIONS", "DROP FIRST PARTITION", "CONVERT PARTITION"):
		return altered("lost a partition")
	case t.accept("TRUNCATE"):
		return altered("had a partition truncated")
	case t.accept("DISCARD", "IMPORT"):
		return altered("had its tablespace replaced")
	case t.accept("CONVERT TABLE"):
		return append(altered("gained a partition with its rows"), effect{kind: dropsTable, table: t.table()})
	case t.accept("EXCHANGE") && t.seek("WITH TABLE"):
		const what = "had rows exchanged with a partition"
		return append(altered(what), effect{kind: altersRows, table: t.table(), what: what})
	case t.accept("RENAME COLUMN", "CHANGE COLUMN", "CHANGE"):
		t.accept("IF EXISTS")
		from := t.identifier()
		t.accept("TO")
		return []effect{{kind: renamesColumn, table: table, column: from, to: t.identifier()}}
	case t.accept("RENAME"):
		if !t.accept(notColumns...) {
			t.accept("TO", "AS")
			return []effect{{kind: renamesTable, table: table}, {kind: renamesTable, table: t.table()}}
		}
	case t.accept("DROP"):
		for _, c := range t.columns() {
			effects = append(effects, effect{kind: dropsColumn, table: table, column: c.identifier()})
		}
	case t.accept("ADD"):
		for _, c := range t.columns() {
			e := effect{kind: addsColumn, table: table, column: c.identifier()}
			if c.seek("NOT NULL", "DEFAULT", "AS", "AUTO_INCREMENT") && !c.accept("NULL") {
				e.kind = addsFilledColumn
			}
			effects = append(effects, e)
		}
	}
	return effects
}

// columns returns the definitions that follow ADD or DROP: none, one, or several in parentheses.
func (t tokens) columns() []tokens {
	if t.accept(notColumns...) {
		return nil
	}
	t.accept("COLUMN")
	t.accept("IF EXISTS", "IF NOT EXISTS")
	if t.accept("(") {
		return t.split(",")
	}
	return []tokens{t}
}
