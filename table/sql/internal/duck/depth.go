//go:build cgo

package duck

import (
	"fmt"
	"regexp"
	"strings"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// DuckDB bounds how deep SQL may nest, but in a few places it follows a JSON value down until its stack overflows, which ends
// the process. A confined database checks the arguments of those functions, and does without the type VARIANT, to which
// JSON can be cast with no call.

// recursiveFunctions take two JSON values.
var recursiveFunctions = []string{"json_contains", "json_transform", "json_transform_strict", "from_json", "from_json_strict"}

// guardedFunctions have a macro in front of them: those, and one that returns a VARIANT and whose name is too common to deny.
var guardedFunctions = append([]string{"stats"}, recursiveFunctions...)

const (
	checkDepth     = "tarn_check_depth"
	checkStructure = "tarn_check_structure"
	mostJSONDeep   = 500
)

// depthMacros returns SQL that makes the macros of the guarded functions.
func depthMacros() string {
	macros := fmt.Sprintf("CREATE MACRO stats(a) AS error('%v');", errVariant)
	for _, name := range recursiveFunctions {
		second := "b"
		if name != "json_contains" {
			second = fmt.Sprintf("CASE WHEN system.main.%s(json(b)::VARCHAR) THEN b END", checkStructure)
		}
		macros += fmt.Sprintf(`CREATE MACRO %s(a, b) AS system.main.%[1]s(
			CASE WHEN system.main.%[2]s(a::VARCHAR) THEN a END, CASE WHEN system.main.%[2]s(b::VARCHAR) THEN %[3]s END);`, name, checkDepth, second)
	}
	return macros
}

// checkText returns a function of a string that gives true if that fits, and fails otherwise.
func checkText(fits func([]byte) bool, failure error) scalarFunction {
	return func(arguments api.DataChunk, result api.Vector) error {
		n := int(api.DataChunkGetSize(arguments))
		given := column.New(schema.Of(schema.String))
		if err := readVector(given, sourceOf(api.DataChunkGetVector(arguments, 0), n), readBytes); err != nil {
			return err
		}
		for row, all := 0, vectorData[bool](result, n); row < n; row++ {
			if all[row] = given.IsNull(row) || fits(given.Bytes(row)); !all[row] {
				return failure
			}
		}
		return nil
	}
}

var errDeep = fmt.Errorf("the JSON nests more than %d deep", mostJSONDeep)

func isShallow(json []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(json) && depth <= mostJSONDeep; i++ {
		switch c := json[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth <= mostJSONDeep
}

var errVariant = fault.Deniedf("the type VARIANT is not allowed in SQL from a client; use JSON")

// variantValue finds the word in a string of JSON that has no spaces or needless escapes, unless that string is a key.
var variantValue = regexp.MustCompile(`(?i)variant(\\.|[^"\\])*"([^:]|$)`)

func hasNoVariant(structure []byte) bool { return !variantValue.Match(structure) }

// namesVariant reports whether some tokens, which are in lower case and have an empty one at each end, name the type VARIANT.
// A column or a field may have that name.
func namesVariant(words []string) bool {
	type bracket struct{ ofCast, inType bool }
	open, named := []bracket{{}}, false // named says that the last token was a part of the name after a ::
	for i := 1; i < len(words)-1; i++ {
		previous, word, next, inner := words[i-1], words[i], words[i+1], &open[len(open)-1]
		inName := previous == "::" || named && (previous == "." || word == ".")
		switch {
		case word == "(":
			open = append(open, bracket{ofCast: previous == "cast" || previous == "try_cast", inType: inner.inType || named})
		case word == ")" && len(open) > 1:
			open = open[:len(open)-1]
		case word == "as" && inner.ofCast:
			inner.inType = true
		case strings.Trim(word, `"`) == "variant":
			endsType := next == "," || next == ")" || next == "[" || next == "array"
			ofLiteral := strings.HasSuffix(next, "'") || strings.HasSuffix(next, "$")
			if inName || inner.inType && endsType || ofLiteral {
				return true
			}
		}
		named = inName
	}
	return false
}
