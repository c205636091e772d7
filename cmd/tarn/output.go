package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table/format"
)

// output is where a command's rows go, and in which format.
type output struct {
	app     *app
	format  format.Format
	path    string
	inPlace bool // the file is read as it grows
}

// outputFlags adds --format and --output to a command that prints rows.
func (a *app) outputFlags(cmd *cobra.Command) *output {
	o := &output{app: a}
	choiceFlag(cmd, &o.format, "format", "the `FORMAT`: %s (default table on a terminal, else csv)",
		"table", "csv", "jsonl", "json", "parquet", "arrow", "spreadsheet")
	cmd.Flags().VarP(nonBlank(&o.path), "output", "o", "write to this `FILE`, whose ending may stand in for --format")
	return o
}

func (o *output) toStdout() bool { return o.path == "" || o.path == "-" }

func (o *output) toTerminal() bool { return o.toStdout() && isTerminal(o.app.stdout.file) }

// print writes batches of one schema. If they fail before their first row it writes nothing.
func (o *output) print(schema *arrow.Schema, batches iter.Seq2[arrow.RecordBatch, error]) error {
	return o.withDestination(func(destination io.Writer) error {
		w, err := o.newWriter(destination, schema)
		if err != nil {
			return err
		}
		for batch, err := range batches {
			if err == nil {
				err = w.Write(batch)
			}
			if err != nil {
				return err
			}
		}
		return w.Close()
	})
}

func (o *output) printBatch(batch arrow.RecordBatch) error {
	return o.print(batch.Schema(), func(yield func(arrow.RecordBatch, error) bool) { yield(batch, nil) })
}

// urlStart matches the paths that the library refuses for a lake.
var urlStart = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.:-]*:/+`)

// withDestination calls write with the destination. A file is replaced only if write succeeds.
func (o *output) withDestination(write func(io.Writer) error) error {
	switch start := urlStart.FindString(o.path); {
	case o.toStdout():
		return write(o.app.stdout)
	case start != "":
		return fmt.Errorf("--output is a URL (%s…), and must be a local path; for a local one that is really named so, put ./ before it", start)
	case o.inPlace:
		return writeInPlace(o.path, write)
	}
	return replaceFile(o.path, write)
}

func (o *output) newWriter(destination io.Writer, schema *arrow.Schema) (*format.Writer, error) {
	options := format.WriterOptions{Format: o.chosenFormat()}
	if o.toTerminal() {
		if options.Format == format.Parquet || options.Format == format.Arrow {
			return nil, usagef("%s is not text; give --output FILE, or send it to a pipe", options.Format)
		}
		options.Width = widthOf(o.app.stdout.file)
	}
	return format.NewWriter(destination, schema, options)
}

func (o *output) chosenFormat() format.Format {
	if o.toTerminal() {
		return cmp.Or(o.format, format.Table)
	}
	return cmp.Or(o.format, formatByEnding(o.path))
}

func formatByEnding(path string) format.Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".parquet":
		return format.Parquet
	case ".arrow", ".arrows":
		return format.Arrow
	case ".jsonl", ".ndjson":
		return format.JSONL
	case ".json":
		return format.JSON
	}
	return format.CSV
}

// replaceFile writes a file whole or leaves it as it was. A device, a pipe or a link is written in place.
func replaceFile(path string, write func(io.Writer) error) error {
	old, err := os.Lstat(path)
	if err == nil && !old.Mode().IsRegular() {
		return writeInPlace(path, write)
	}
	temporary := filepath.Join(filepath.Dir(path), ".tarn-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer os.Remove(temporary)
	defer f.Close()
	if old != nil {
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return cannotWrite(path, err)
		}
	}
	if err := write(f); err != nil {
		if inFile, ok := errors.AsType[*fs.PathError](err); ok && inFile.Path == temporary {
			return cannotWrite(path, err)
		}
		return err
	}
	if err := f.Close(); err != nil {
		return cannotWrite(path, err)
	}
	return os.Rename(temporary, path)
}

func writeInPlace(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return cannotWrite(path, err)
	}
	return cmp.Or(write(standardOutput{file: f}), f.Close())
}

// cannotWrite names the user's file, whichever was being written for it.
func cannotWrite(path string, err error) error {
	if inFile, ok := errors.AsType[*fs.PathError](err); ok {
		err = inFile.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
