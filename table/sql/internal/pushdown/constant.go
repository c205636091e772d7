package pushdown

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// decimal is the text of a number that DuckDB takes for a DECIMAL.
type decimal string

// spelled is a UUID or a time of day, as text in a usual form.
type spelled struct {
	kind schema.Kind
	text string
}

// plainSpellings are those that DuckDB and tarn read alike, with nothing cut.
var plainSpellings = map[schema.Kind]*regexp.Regexp{
	schema.UUID: regexp.MustCompile(`^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$`),
	schema.Time: regexp.MustCompile(`^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?$`),
}

// parseSpelled reads a string as DuckDB casts it to a UUID or a TIME, if it is in a usual form. Otherwise it returns nil.
func parseSpelled(text string, kind schema.Kind) any {
	if !plainSpellings[kind].MatchString(text) {
		return nil
	}
	return spelled{kind, text}
}

// constant returns the value of an expression: a bool, an int64, a decimal, a float64, a string, a varchar, a spelled, a
// []byte, a time.Time, or whatever a parameter is. It returns nil for NULL, and for what it does not understand.
func (p *Analysis) constant(n node) any {
	if f, ok := n[foldedKey].(folded); ok && (!f.usesNames || !p.traced.clockShadowed) {
		return f.value
	}
	switch n.text("class") {
	case "CONSTANT":
		return literal(n.child("literal").text("kind"), n.child("literal").text("text"))
	case "PARAMETER":
		return p.params[n.text("identifier")]
	case "CAST":
		if to := n.child("type_expr"); to["children"] == nil {
			return cast(p.constant(n.child("child")), to.name("type_name"))
		}
	case "FUNCTION":
		if n.text("function_name") == "list_value" {
			return p.constants(n.arguments())
		}
	}
	return nil
}

func (p *Analysis) constants(nodes []node) []any {
	values := make([]any, len(nodes))
	for i, n := range nodes {
		values[i] = p.constant(n)
	}
	return values
}

// keepList notes the constants of a long list, and returns a name to stand for them. In a tree, each would take kilobytes.
func (p *Analysis) keepList(items []lex.Token) string {
	values := make([]any, len(items))
	for i, item := range items {
		if values[i] = item.Value(); item.Kind == lex.Number {
			values[i] = literal("NUMERIC", item.Source)
		}
	}
	name := "the\tlist " + strconv.Itoa(len(p.lists)) // no column of a table has a tab in its name
	p.lists[name] = values
	return lex.QuoteName(name)
}

// listed returns the constants of the list that follows an IN.
func (p *Analysis) listed(items []node) []any {
	if path := items[0].names("column_names"); len(path) == 1 && p.lists[path[0]] != nil {
		return p.lists[path[0]]
	}
	return p.constants(items)
}

func literal(kind, text string) any {
	const mostDigits = 36 // with many more, DuckDB takes a number for a DOUBLE
	switch {
	case kind == "STRING":
		return text
	case kind == "BOOLEAN" && (text == "true" || text == "false"):
		return text == "true"
	case kind != "INTEGER" && kind != "NUMERIC" || strings.Contains(text, "_"):
	case strings.ContainsAny(text, "eE") || len(text) > mostDigits:
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			return x
		}
	default:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return decimal(text)
	}
	return nil
}

// fitsInteger reports whether a constant is in the range of an INTEGER. A cast of one that is not fails, or gives NULL.
func fitsInteger(constant any) bool {
	n, ok := constant.(int64)
	return ok && n == int64(int32(n))
}

// cast returns what both CAST and TRY_CAST make of a constant, if that is certain.
func cast(value any, to string) any {
	text, isText := value.(string)
	kind, isTime := timeKinds[to]
	switch {
	case to == "bigint", to == "integer" && fitsInteger(value):
		return ifType[int64](value)
	case !isText:
		return nil
	case isTime:
		return parseTime(text, kind)
	case to == "blob":
		return parseBlob(text)
	case to == "uuid":
		return parseSpelled(text, schema.UUID)
	case to == "time":
		return parseSpelled(text, schema.Time)
	}
	return nil
}

// parseBlob returns the bytes of a string that has no escapes, or else nil.
func parseBlob(text string) any {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' }) {
		return nil
	}
	return []byte(text)
}

// parseTime reads a string as DuckDB casts it to a kind of time in UTC, if it is in a usual form and nothing of it
// would be cut. Otherwise it returns nil.
func parseTime(text string, kind schema.Kind) any {
	layouts := []string{time.DateOnly}
	if kind != schema.Date {
		layouts = append(layouts, time.DateTime, "2006-01-02 15:04")
	}
	if kind == schema.TimestampTZ {
		layouts = append(layouts, time.DateTime+"Z07:00", time.DateTime+"Z07")
	}
	for _, layout := range layouts {
		at, err := time.Parse(layout, strings.Replace(text, "T", " ", 1))
		if err == nil && at.Nanosecond()%1000 == 0 && !strings.Contains(text, ",") {
			return at.UTC()
		}
	}
	return nil
}

// exactParameter returns a constant as a parameter for tarn, if DuckDB compares it with a column of type t without
// rounding either. Otherwise it returns nil. A string is cast to the column's type: to DuckDB, '1.4' equals the integer
// 1.
func exactParameter(t schema.Type, constant any) any {
	text, isText := constant.(string)
	switch t.Kind {
	case schema.Bool:
		return ifType[bool](constant)
	case schema.Int32, schema.Int64:
		if n, err := strconv.ParseInt(text, 10, 8*t.Width()); err == nil {
			return n
		}
		if d, ok := constant.(decimal); ok {
			return d.within(18, 18)
		}
		return ifType[int64](constant)
	case schema.Decimal:
		if n, ok := constant.(int64); ok {
			text = strconv.FormatInt(n, 10)
		} else if d, ok := constant.(decimal); ok {
			text = string(d)
		}
		return decimal(text).within(int(t.Precision-t.Scale), int(t.Scale))
	case schema.String:
		if typed, ok := constant.(varchar); ok {
			return string(typed)
		}
		return ifType[string](constant)
	case schema.Binary:
		if isText {
			return parseBlob(text)
		}
		return ifType[[]byte](constant)
	case schema.UUID, schema.Time:
		if isText {
			constant = parseSpelled(text, t.Kind)
		}
		if s, ok := constant.(spelled); ok && s.kind == t.Kind {
			return s.text
		}
	case schema.Date, schema.Timestamp, schema.TimestampTZ:
		if isText {
			constant = parseTime(text, t.Kind)
		}
		if at, ok := constant.(time.Time); ok && at.Year() >= 1 && at.Year() <= 9999 {
			return at
		}
	}
	return nil
}

// ifType returns a constant if it is a T, and else nil.
func ifType[T any](constant any) any {
	if _, ok := constant.(T); ok {
		return constant
	}
	return nil
}

// within returns a plain number that has at most so many digits before and after its point, or else nil.
func (d decimal) within(whole, fraction int) any {
	before, after, _ := strings.Cut(strings.TrimPrefix(string(d), "-"), ".")
	if strings.Trim(before+after, "0123456789") != "" || len(strings.TrimLeft(before, "0")) > whole || len(after) > fraction {
		return nil
	}
	if r, ok := new(big.Rat).SetString(string(d)); ok {
		return r
	}
	return nil
}
