//go:build cgo

package duck

import (
	"fmt"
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

const (
	checkDepth   = "tarn_check_depth"
	mostJSONDeep = 500
)

// depthMacros returns SQL that puts a macro in front of each recursive function.
func depthMacros() (macros string) {
	for _, name := range recursiveFunctions {
		macros += fmt.Sprintf(`CREATE MACRO %s(a, b) AS system.main.%[1]s(
			CASE WHEN system.main.%[2]s(a::VARCHAR) THEN a END, CASE WHEN system.main.%[2]s(b::VARCHAR) THEN b END);`, name, checkDepth)
	}
	return macros
}

// runCheckDepth gives true, or fails.
func runCheckDepth(arguments api.DataChunk, result api.Vector) error {
	n := int(api.DataChunkGetSize(arguments))
	given := column.New(schema.Of(schema.String))
	if err := readVector(given, sourceOf(api.DataChunkGetVector(arguments, 0), n), readBytes); err != nil {
		return err
	}
	for row, all := 0, vectorData[bool](result, n); row < n; row++ {
		if all[row] = given.IsNull(row) || isShallow(given.Bytes(row)); !all[row] {
			return fmt.Errorf("the JSON nests more than %d deep", mostJSONDeep)
		}
	}
	return nil
}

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
