package dialect

import (
	"math"
	"strconv"
	"strings"
)

// Command is a statement that a session carries out itself.
type Command interface{ command() }

// The commands. A name that is empty stands for ALL.
type (
	// Begin is BEGIN or START TRANSACTION.
	Begin struct {
		Tag      string
		ReadOnly *bool
	}
	// Finish is COMMIT or ROLLBACK.
	Finish struct{ Commit, Chain bool }
	// Savepoint is SAVEPOINT.
	Savepoint struct{ Name string }
	// Release is RELEASE, or ROLLBACK TO, of a savepoint.
	Release struct {
		Name     string
		Rollback bool
	}
	// Set is SET or RESET, which has no value. With no name and the tag SET, it changes nothing.
	Set struct {
		Tag, Name string
		Value     *string
		Local     bool
		Selected  bool // it was written SELECT set_config(…), and gives the value
	}
	// Show is SHOW.
	Show struct{ Name string }
	// Deallocate is DEALLOCATE.
	Deallocate struct{ Name string }
	// Discard is DISCARD ALL.
	Discard struct{}
	// Nothing undoes what a session cannot have done, as UNLISTEN does.
	Nothing struct{ Tag string }
	// Declare is DECLARE of a cursor.
	Declare struct {
		Name   string
		Binary bool
		Query  Tokens
	}
	// Fetch is FETCH or MOVE.
	Fetch struct {
		Cursor string
		Count  int64
		Move   bool
	}
	// Close is CLOSE of a cursor.
	Close struct{ Cursor string }
)

func (Begin) command()      {}
func (Finish) command()     {}
func (Savepoint) command()  {}
func (Release) command()    {}
func (Set) command()        {}
func (Show) command()       {}
func (Deallocate) command() {}
func (Discard) command()    {}
func (Nothing) command()    {}
func (Declare) command()    {}
func (Fetch) command()      {}
func (Close) command()      {}
func (Copy) command()       {}

// Parse returns the command that a statement is, or nil if it is one for table/sql.
func Parse(statement Tokens) (Command, error) {
	p := &parser{rest: statement}
	c := p.command()
	if c != nil && !p.done() {
		p.expected("the end of the statement")
	}
	return c, p.err
}

func (p *parser) command() Command {
	switch {
	case p.accept("select"):
		return p.setConfig()
	case p.accept("begin"):
		p.acceptAny("work", "transaction")
		return Begin{"BEGIN", p.modes()}
	case p.accept("start", "transaction"):
		return Begin{"START TRANSACTION", p.modes()}
	case p.acceptAny("commit", "end"):
		return p.finish(true)
	case p.acceptAny("rollback", "abort"):
		return p.finish(false)
	case p.accept("savepoint"):
		return Savepoint{p.name()}
	case p.accept("release"):
		p.accept("savepoint")
		return Release{Name: p.name()}
	case p.accept("set"):
		return p.set()
	case p.accept("reset"):
		return Set{Tag: "RESET", Name: p.setting()}
	case p.accept("show", "tables"), p.accept("show", "all", "tables"), p.accept("show", "columns"):
		return nil
	case p.accept("show"):
		return Show{p.setting()}
	case p.accept("deallocate"):
		p.accept("prepare")
		return Deallocate{p.nameOrAll()}
	case p.accept("discard", "all"):
		return Discard{}
	case p.accept("discard"):
		return Nothing{"DISCARD " + strings.ToUpper(p.name())}
	case p.accept("unlisten"):
		p.next()
		return Nothing{"UNLISTEN"}
	case p.acceptAny("listen", "notify"):
		p.refuse("LISTEN and NOTIFY", "follow a table with table_changes, or over HTTP")
	case p.accept("declare"):
		return p.declare()
	case p.peek().Is("fetch", "move"):
		return p.fetch()
	case p.accept("close"):
		return Close{p.nameOrAll()}
	case p.accept("copy"):
		return p.copy()
	}
	return nil
}

func (p *parser) nameOrAll() string {
	if p.accept("all") {
		return ""
	}
	return p.name()
}

// modes takes those of a transaction, and returns whether it is read-only, if they say.
func (p *parser) modes() (readOnly *bool) {
	for ; ; p.accept(",") {
		switch {
		case p.accept("read", "only"):
			readOnly = new(true)
		case p.accept("read", "write"):
			readOnly = new(false)
		case p.accept("deferrable"), p.accept("not", "deferrable"):
		case !p.accept("isolation", "level"):
			return readOnly
		case p.accept("repeatable", "read"), p.accept("read", "committed"), p.accept("read", "uncommitted"):
		case p.accept("serializable"):
			p.refuse("SERIALIZABLE", "a transaction reads a snapshot and only its writes are checked, which is REPEATABLE READ")
		default:
			p.expected("REPEATABLE READ or READ COMMITTED")
		}
	}
}

func (p *parser) finish(commit bool) Command {
	if p.acceptAny("work", "transaction"); !commit && p.accept("to") {
		p.accept("savepoint")
		return Release{p.name(), true}
	}
	p.accept("and", "no", "chain")
	return Finish{commit, p.accept("and", "chain")}
}

// setting takes the name of one, in lower case.
func (p *parser) setting() string {
	switch {
	case p.accept("time", "zone"):
		return "timezone"
	case p.accept("transaction", "isolation", "level"):
		return "transaction_isolation"
	case p.accept("session", "authorization"):
		return "session_authorization"
	case p.accept("names"):
		return "client_encoding"
	case p.accept("schema"):
		return "search_path"
	}
	name := p.nameOrAll()
	for p.accept(".") {
		name += "." + p.name()
	}
	return Fold(name)
}

func (p *parser) set() Set {
	s := Set{Tag: "SET"}
	readOnly := func(name string) Set {
		if only := p.modes(); only != nil {
			s.Name, s.Value = name, new(strconv.FormatBool(*only))
		}
		return s
	}
	if !p.rest.At(1).Is("authorization", "characteristics") {
		s.Local = !p.accept("session") && p.accept("local")
	}
	switch {
	case p.accept("session", "characteristics", "as", "transaction"):
		return readOnly("default_transaction_read_only")
	case p.accept("transaction"):
		return readOnly("transaction_read_only")
	}
	if s.Name = p.setting(); s.Name == "" {
		p.expected("a name")
	}
	if p.acceptAny("to", "="); p.acceptAny("default", "local") {
		return s
	}
	var values []string
	for more := true; more; more = p.accept(",") {
		sign := ""
		if p.peek().Is("-", "+") {
			sign = p.next().Text
		}
		if k := p.peek().Kind; k == End || k == Symbol || k == Param {
			p.expected("a value")
		}
		values = append(values, sign+p.next().Value())
	}
	s.Value = new(strings.Join(values, ", "))
	return s
}

// setConfig takes a call of set_config with constants, if that is all that the query selects.
func (p *parser) setConfig() Command {
	p.accept("pg_catalog", ".")
	if !p.accept("set_config") || !p.peek().Is("(") {
		return nil
	}
	args := p.enclosed().List()
	if len(args) != 3 || !p.done() || !isOne(args[0], String) || !isOne(args[1], String) || !isOne(args[2], Word) {
		return nil
	}
	return Set{Tag: "SET", Name: Fold(args[0][0].Value()), Value: new(args[1][0].Value()), Local: args[2][0].Is("true"), Selected: true}
}

func isOne(ts Tokens, k Kind) bool { return len(ts) == 1 && ts[0].Kind == k }

const forwardOnly = "a cursor only goes forward, and ends with its transaction"

func (p *parser) declare() Declare {
	d := Declare{Name: p.name(), Binary: p.accept("binary")}
	p.acceptAny("insensitive", "asensitive")
	if p.accept("no", "scroll"); p.accept("scroll") {
		p.refuse("SCROLL", forwardOnly)
	}
	p.expect("cursor")
	if p.accept("without", "hold"); p.accept("with", "hold") {
		p.refuse("WITH HOLD", forwardOnly)
	}
	if p.expect("for"); p.done() {
		p.expected("a query")
	}
	d.Query = p.take(len(p.rest))
	return d
}

func (p *parser) fetch() Fetch {
	f := Fetch{Count: 1, Move: p.next().Is("move")}
	if p.acceptAny("next", "forward"); p.accept("all") {
		f.Count = math.MaxInt64
	} else if p.peek().Kind == Number {
		f.Count, _ = strconv.ParseInt(p.next().Text, 10, 64) // too many digits give the largest count, and a fraction none
	}
	if f.Count == 0 || p.peek().Is("-", "prior", "first", "last", "absolute", "relative", "backward") {
		p.refuse("this direction", forwardOnly)
	}
	p.acceptAny("from", "in")
	f.Cursor = p.name()
	return f
}
