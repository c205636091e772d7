package mirror

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table"
)

// naming says which of the source's tables are mirrored, and under which names and types.
type naming struct {
	*catalog.Settings
	defaultSchema string
}

// matcher returns a test for the tables that some patterns name.
func (n naming) matcher(patterns ...string) func(schema, name string) bool {
	var alternatives []string
	glob := func(text string) string { return strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, `[^\x00]*`) }
	for _, p := range patterns {
		if schema, name, qualified := strings.Cut(p, "."); qualified {
			alternatives = append(alternatives, glob(schema)+`\x00`+glob(name))
		} else {
			alternatives = append(alternatives, regexp.QuoteMeta(n.defaultSchema)+`\x00`+glob(p))
		}
	}
	re := regexp.MustCompile(strings.ToValidUTF8("^(?:"+strings.Join(alternatives, "|")+")$", "\uFFFD"))
	return func(schema, name string) bool { return re.MatchString(schema + "\x00" + name) }
}

// named returns those of some tables that the user means, by a pattern or by a name in the lake.
func (n naming) named(pattern string, tables []*catalog.Table) []*catalog.Table {
	match := n.matcher(pattern)
	return slices.DeleteFunc(slices.Clone(tables), func(t *catalog.Table) bool {
		return pattern != "*" && pattern != n.lakeName(t) && !match(t.Schema, t.Name)
	})
}

func (n naming) lakeName(t *catalog.Table) string {
	if t.Schema == n.defaultSchema {
		return n.Prefix + t.Name
	}
	return n.Prefix + t.Schema + "_" + t.Name
}

// checkDistinct refuses two tables that would have one name in the lake.
func (n naming) checkDistinct(tables []*catalog.Table) error {
	seen := map[string]*catalog.Table{}
	for _, t := range tables {
		name := n.lakeName(t)
		if other := seen[name]; other != nil {
			return failure.Invalidf("%s and %s would both be the table %q; leave one out of --tables, and give it to a mirror with another --name and --prefix",
				other.FullName(), t.FullName(), name)
		}
		seen[name] = t
	}
	return nil
}

// checkFits refuses a table that the lake cannot have.
func (n naming) checkFits(t *catalog.Table) error {
	name := n.lakeName(t)
	l, err := n.layout(t)
	switch {
	case err != nil:
	case name == catalog.TableName:
		err = errors.New("tarn keeps its mirrors' state under that name")
	case strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl):
		err = errors.New("its name is blank, or holds a control character")
	default:
		err = table.Spec{Schema: arrow.NewSchema(l.stored, nil), Key: l.key}.Validate()
	}
	if err != nil {
		return failure.Invalidf("%q cannot be a table of the lake: %w; change that at the source, or leave it out of --tables", t.FullName(), err)
	}
	return nil
}

// columnName returns a column's name in the lake, where batches reserve three.
func columnName(c catalog.Column) string {
	if slices.Contains([]string{"_op", "_commit", "_carried"}, strings.ToLower(c.Name)) {
		return c.Name + "_"
	}
	return c.Name
}

// ownType returns the type that a column has unless the user gives it another.
func ownType(t *catalog.Table, column int) string {
	own := t.Columns[column].Type
	if own == "" || t.IsKey(column) && (own == "json" || strings.HasPrefix(own, "float") || strings.HasPrefix(own, "list")) {
		return "string"
	}
	return own
}

// layout is the columns of a table.
type layout struct {
	// stored are as the lake has them, and decoded as the source gives them. They differ where the user gave a type other
	// than string, which the lake then casts to.
	stored, decoded []arrow.Field
	key             []string
}

func (n naming) layout(t *catalog.Table) (l layout, _ error) {
	for i, c := range t.Columns {
		decoded, err := field(columnName(c), ownType(t, i))
		if err != nil {
			return l, err
		}
		stored := decoded
		if given, ok := n.Types[n.lakeName(t)][c.Name]; ok {
			if stored, err = field(decoded.Name, given); err != nil {
				return l, err
			}
			// A decimal may stand for a type that also has NaN.
			if given == "string" || strings.HasPrefix(given, "float") && decoded.Type.ID() == arrow.DECIMAL128 {
				decoded = arrow.Field{Name: stored.Name, Type: arrow.BinaryTypes.String, Nullable: true}
			}
		}
		l.stored, l.decoded = append(l.stored, stored), append(l.decoded, decoded)
	}
	for _, i := range t.Key {
		l.key = append(l.key, l.stored[i].Name)
	}
	return l, nil
}

func field(name, typ string) (arrow.Field, error) {
	s, err := table.ParseSchema("c " + typ)
	if err != nil {
		return arrow.Field{}, err
	}
	if s.NumFields() != 1 {
		return arrow.Field{}, failure.Invalidf("%q is not one type", typ)
	}
	f := s.Field(0)
	f.Name = name
	return f, nil
}

// columnNote returns what the user should know of how a column lands, or "".
func (n naming) columnNote(t *catalog.Table, column int) string {
	c, name := t.Columns[column], n.lakeName(t)
	_, given := n.Types[name][c.Name]
	switch {
	case columnName(c) != c.Name:
		return fmt.Sprintf("%s.%s lands as %s, since tarn reserves its name", name, c.Name, columnName(c))
	case given || c.Type == ownType(t, column):
		return ""
	case c.Type == "":
		return fmt.Sprintf("%s.%s lands as its text, since no type of tarn's holds every %s", name, c.Name, c.SourceType)
	}
	return fmt.Sprintf("%s.%s lands as its text, since a key cannot be of type %s", name, c.Name, c.Type)
}
