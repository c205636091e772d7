package fault

import (
	"fmt"
	"strings"
)

// Suggest returns `; did you mean "x"?` for the known name nearest to a mistyped one, or "" if none is near.
func Suggest(name string, known []string) string {
	const longest = 256 // bounds the quadratic comparison
	best, least := "", min(len(name)/3+1, 3)+1
	for _, candidate := range known {
		if len(name) > longest || len(candidate) > longest {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < least && d < len(candidate) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// distance counts the insertions, deletions, substitutions and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = old[j-1]
			if a[i-1] != b[j-1] {
				row[j] = 1 + min(old[j-1], old[j], row[j-1])
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
