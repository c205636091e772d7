//go:build cgo

package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"

	"github.com/tarnlake/tarn/table/sql"
)

// sqlHistory keeps what was typed at the prompt, a statement to a line, for later prompts too. A prompt works without
// it, so a file that cannot be read or written is passed over.
type sqlHistory struct {
	editor *liner.State
	path   string
}

func loadSQLHistory(editor *liner.State) sqlHistory {
	h := sqlHistory{editor: editor}
	if home, err := os.UserHomeDir(); err == nil {
		h.path = filepath.Join(home, ".tarn_history")
	}
	h.path = cmp.Or(os.Getenv("TARN_HISTORY"), h.path)
	text, _ := os.ReadFile(h.path)
	for line := range strings.Lines(string(text)) {
		editor.AppendHistory(strings.TrimSpace(line))
	}
	return h
}

func (h sqlHistory) add(script string) {
	line := sql.OneLine(script)
	h.editor.AppendHistory(line)
	if f, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = f.WriteString(line + "\n")
		f.Close()
	}
}
