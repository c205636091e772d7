//go:build cgo

package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// pipeCopies are files with all that came through the pipes which a script reads.
//
// DuckDB opens a file and reads its start each time that it binds a query. One statement may be bound several times:
// to learn its columns, to cast them, for its parameters, and at each attempt of a transaction. What a pipe gave to one
// binding would be lost to the next, so DuckDB is given the path of a copy instead.
type pipeCopies struct {
	db     *DB
	copies []pipeCopy
}

type pipeCopy struct {
	pipe      fs.FileInfo
	dir, path string
}

// pipeID tells a pipe from others, by its device and inode.
type pipeID [2]uint64

func (p *pipeCopies) remove() {
	for _, c := range p.copies {
		_ = os.RemoveAll(c.dir) // closing the DB tries again
	}
}

// replacePipes makes a statement read the copies of the pipes that it names. DuckDB works out the names, which may be
// expressions or parameters. If it cannot, running the statement says why.
func (r *run) replacePipes(text syntax.Span, pipes *pipeCopies) error {
	for _, a := range slices.Backward(text.FileArguments()) { // one within another comes first
		if a.Table != "" {
			if _, err := r.table(a.Table); err == nil {
				continue
			}
		}
		var value []any
		rows, err := r.conn.Strings("SELECT CAST(["+a.Expression()+"] AS JSON)", 1)
		if err != nil || len(rows) != 1 || json.Unmarshal([]byte(rows[0][0]), &value) != nil || len(value) != 1 {
			continue
		}
		var changed bool
		var failure error
		literal := literalOf(value[0], func(given string) (text string) {
			switch {
			case failure != nil:
			case a.Function == "query":
				text, failure = r.queryOfCopies(given, pipes)
			default:
				text, failure = pipes.pathOf(r.ctx, given)
			}
			changed = changed || text != given
			return text
		})
		if failure != nil {
			return failure
		} else if changed {
			a.Replace(literal)
		}
	}
	return nil
}

// literalOf returns a JSON value as SQL, with each string replaced.
func literalOf(value any, replace func(string) string) string {
	var items []string
	switch value := value.(type) {
	case nil:
		return "NULL"
	case string:
		return lex.QuoteString(replace(value))
	case []any:
		for _, item := range value {
			items = append(items, literalOf(item, replace))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, lex.QuoteString(name)+": "+literalOf(value[name], replace))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	return fmt.Sprint(value)
}

// queryOfCopies is replacePipes for the text that the function query is given.
func (r *run) queryOfCopies(query string, pipes *pipeCopies) (string, error) {
	parsed, _ := syntax.Parse(query)
	if parsed == nil || len(parsed.Statements) != 1 {
		return query, nil
	}
	err := r.replacePipes(parsed.Statements[0].Text, pipes)
	return parsed.Statements[0].Text.String(), err
}

// pathOf returns the path of the copy of a pipe, and any other name as it is.
func (p *pipeCopies) pathOf(ctx context.Context, name string) (string, error) {
	path := localPath(name)
	info, _ := os.Stat(path)
	if info == nil {
		return name, nil
	}
	stdin, _ := os.Stdin.Stat()
	regular, viaDescriptor := info.Mode().IsRegular(), strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/")
	isStdin := os.SameFile(info, stdin) && (viaDescriptor || !regular) && path != os.DevNull
	switch {
	case isStdin && p.db.options.NoStdin:
		return "", fault.Invalidf("%s cannot be read, since the SQL itself comes from standard input; give the SQL as an argument", name)
	case regular && (!viaDescriptor || runtime.GOOS == "linux"): // elsewhere, every opening of /dev/fd/N shares one position
		return name, nil
	case !regular && !isStdin && info.Mode()&fs.ModeNamedPipe == 0:
		return name, nil
	}
	if i := slices.IndexFunc(p.copies, func(c pipeCopy) bool { return os.SameFile(c.pipe, info) }); i >= 0 {
		return p.copies[i].path, nil
	}
	if viaDescriptor { // a pipe with a name of its own waits for another writer instead
		stat := info.Sys().(*syscall.Stat_t)
		if _, again := p.db.pipesRead.Swap(pipeID{uint64(stat.Dev), stat.Ino}, true); again { //nolint:unconvert // Dev is an int32 on macOS
			return "", fault.Invalidf("an earlier script has read the pipe %s; save it to a file to read it twice", name)
		}
	}
	dir, err := p.db.duck.TempDir()
	if err == nil {
		// The copy's path ends as the pipe's does, since DuckDB finds a format, an alias and partitions in that.
		p.copies = append(p.copies, pipeCopy{info, dir, filepath.Join(dir, filepath.Clean("/"+path))})
		err = copyPipe(ctx, p.copies[len(p.copies)-1].path, path, isStdin)
	}
	if err != nil {
		return "", fmt.Errorf("copying the pipe %s to the temporary folder: %w", name, err)
	}
	return p.copies[len(p.copies)-1].path, nil
}

// localPath undoes the two other ways in which DuckDB takes a local path.
func localPath(name string) string {
	if rest, ok := strings.CutPrefix(name, "~"); ok {
		return os.Getenv("HOME") + rest
	}
	if rest, ok := strings.CutPrefix(name, "file:"); ok {
		return filepath.Clean(strings.TrimPrefix(rest, "//localhost"))
	}
	return name
}

func copyPipe(ctx context.Context, path, pipe string, isStdin bool) (err error) {
	from := pipeReader{ctx, unix.Stdin} // it may be a socket, which cannot be opened again
	if !isStdin {
		if from.fd, err = unix.Open(pipe, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
			return err
		}
		defer unix.Close(from.fd)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return cmp.Or(err, to.Close())
}

// pipeReader reads a descriptor until its context ends. It waits for a named pipe's first writer, as opening would.
type pipeReader struct {
	ctx context.Context
	fd  int
}

func (r pipeReader) Read(buffer []byte) (int, error) {
	const waitMillis = 50
	for r.ctx.Err() == nil {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(r.fd), Events: unix.POLLIN}}, waitMillis)
		if n > 0 {
			if n, err = unix.Read(r.fd, buffer); n == 0 {
				return 0, io.EOF
			}
		}
		if n > 0 || err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			return max(n, 0), err
		}
	}
	return 0, r.ctx.Err()
}
