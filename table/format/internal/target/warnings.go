package target

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/limit"
)

// Warnings gives each warning once, however many files and readings meet its cause. A nil one gives none. It is not
// safe for concurrent use.
type Warnings struct {
	give  func(message string)
	given map[[2]string]bool // by kind and column
}

// NewWarnings returns warnings that go to give, or nil if that is nil.
func NewWarnings(give func(message string)) *Warnings {
	if give == nil {
		return nil
	}
	return &Warnings{give, map[[2]string]bool{}}
}

// Once gives a warning, unless one of its kind has been given.
func (w *Warnings) Once(kind, message string) {
	if w != nil && w.isFirst(kind, "") {
		w.give(message)
	}
}

// isFirst forgets nothing, so it is false of everything once an endless input has brought too many names.
func (w *Warnings) isFirst(kind, column string) bool {
	key := [2]string{kind, column}
	if w.given[key] || column != "" && len(w.given) > 2*limit.Columns {
		return false
	}
	w.given[key] = true
	return true
}

// OfColumns gives a warning about the columns that it has not been given about. Their names follow the message.
func (w *Warnings) OfColumns(file, message string, columns ...string) {
	var quoted []string
	for _, name := range columns {
		if w != nil && w.isFirst(message, name) {
			quoted = append(quoted, fmt.Sprintf("%.255q", name))
		}
	}
	const mostNamed = 50
	if more := len(quoted) - mostNamed; more > 0 {
		quoted = append(quoted[:mostNamed], "and "+strconv.Itoa(more)+" more")
	}
	if len(quoted) > 0 {
		w.give(strings.TrimPrefix(file+": "+message+": "+strings.Join(quoted, ", "), ": "))
	}
}

// LeftOut warns of columns that Rules.IgnoreUnknown passes over.
func (w *Warnings) LeftOut(file string, columns ...string) {
	w.OfColumns(file, "--ignore-unknown leaves out what the table lacks", columns...)
}
