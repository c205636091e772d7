package web

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// mostWarnings keeps a reply's header within what clients take.
const mostWarnings = 10

func writeRows(r *request) error {
	var w command.Write
	t, err := r.tableWith(w.Flags()...)
	if err != nil {
		return err
	}
	var mu sync.Mutex // the callbacks come on other goroutines
	var commits []command.Commit
	var warnings []string
	w.Input.OnWarning = func(message string) {
		mu.Lock()
		defer mu.Unlock()
		if len(warnings) < mostWarnings {
			warnings = append(warnings, strings.Trim(strconv.QuoteToASCII(fmt.Sprintf("%.500s", message)), `"`))
		}
	}
	w.Loader.OnCommit = func(c table.Commit) {
		mu.Lock()
		defer mu.Unlock()
		commits = append(commits, w.Report(c))
	}
	err = r.withRows(func(body io.Reader) error {
		w.Input.Stdin, w.Input.StdinName = body, "the body"
		in, err := format.Open([]string{"-"}, w.Input)
		if err != nil {
			return err
		}
		defer in.Close()
		if err := w.OpenStream(r.ctx, t); err != nil {
			return err
		}
		return in.Load(r.ctx, t, w.Loader)
	})
	mu.Lock()
	defer mu.Unlock()
	r.reply.Header()["Tarn-Warning"] = warnings
	switch {
	case err == nil && len(commits) == 1:
		return r.reply.object(commits[0])
	case err == nil || errors.Is(err, table.ErrUncertain):
		return sendLines(&r.reply, commits, err)
	case len(commits) > 0:
		return fmt.Errorf("%w; what was committed up to commit %d stays", err, commits[len(commits)-1].Commit)
	}
	return fmt.Errorf("%w; nothing was written", err)
}
