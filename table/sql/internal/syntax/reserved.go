package syntax

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
)

// reserved are the words, sorted, that DuckDB takes for no column's or table's name unless they are in quotes.
var reserved = strings.Fields(`all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast
	check collate collation column columns concurrently constraint create cross default deferrable desc describe distinct do else end
	except false fetch for foreign freeze from full generated glob group having ilike in initially inner intersect into is isnull join
	lambda lateral leading left like limit map natural not notnull null offset on only or order outer overlaps pivot pivot_longer
	pivot_wider placing positional primary qualify references returning right select semi show similar some struct summarize symmetric
	table tablesample then to trailing true try_cast tuple union unique unpack unpivot using variadic verbose when where window with`)

func isReserved(t lex.Token) bool {
	if t.Kind != lex.Word {
		return false
	}
	_, found := slices.BinarySearch(reserved, Fold(t.Source))
	return found
}
