package erase_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"

	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/mor"
	. "github.com/tarnlake/tarn/table/internal/tabletest"
)

// mark is in every string of the person's, and in no other.
const (
	mark  = "zq7x"
	email = mark + "@example.org"
)

// tracesIn decodes every file below a folder, and returns the kinds of those that have the person. The timeline compresses
// nothing, inline files included, so its bytes are searched as they are.
func tracesIn(w *Fixture, dir string) string {
	w.T.Helper()
	var kinds []string
	w.OK(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
			return nil
		}
		kind, decoded := filepath.Ext(path), []byte(nil)
		switch {
		case err != nil:
		case filepath.Base(filepath.Dir(path)) == "timeline":
			kind = "timeline"
		case kind == ".parquet" || kind == ".log" || kind == ".bloom":
			decoded, err = decodeData(w.T.TempDir(), kind, data)
		case kind == ".pack":
			decoded, err = decodePack(w.T.TempDir(), data)
		case kind == ".avro":
			decoded, err = decodeAvro(data)
		case bytes.HasPrefix(data, []byte("TARN\x01")):
			kind = "shipped records"
			decoded, err = zstd.DecodeTo(nil, data[5:len(data)-8])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if bytes.Contains(data, []byte(mark)) || bytes.Contains(decoded, []byte(mark)) {
			kinds = append(kinds, kind)
		}
		return nil
	}))
	slices.Sort(kinds)
	return strings.Join(slices.Compact(kinds), " ")
}

// decodeData returns all values of a data file as text, whether or not anything names it. For a bloom file, that is the
// person's address if a filter has it.
func decodeData(scratch, extension string, data []byte) (values []byte, _ error) {
	ref, _ := manifest.ParseName("1-1" + extension)
	end := len(data)
	if ref.Kind == manifest.Parquet {
		end -= 8 + int(binary.LittleEndian.Uint32(data[end-8:]))
	}
	ref.Size, ref.Sum = int64(len(data)), xxhash.Sum64(data[end-12-int(binary.LittleEndian.Uint32(data[end-12:])):end])
	store := mor.NewStore(mor.Options{FS: disk.OS{}, Lake: scratch, Pool: cache.NewPool(1 << 20)})
	defer store.Close()
	path := store.Path(1, ref)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		return nil, err
	}
	file, err := store.Open(1, ref)
	if err != nil {
		return nil, err
	}
	for _, c := range file.Columns() {
		v := column.New(c.Type)
		if len(file.Columns()) == 1 && c.Type.Kind == schema.Binary { // a bloom file, which has no name within a pack
			v.Reset(schema.Of(schema.String))
			v.AppendBytes([]byte(email))
			if found, err := store.MayContain(1, &manifest.Block{Rows: 1, Bloom: ref, BloomOn: []schema.ColumnID{c.ID}}, c.ID, v, 0, 1); found || err != nil {
				return []byte(email), err
			}
			continue
		}
		if err := file.ReadRange(v, c.ID, 0, file.Rows(), mor.Read{}); err != nil {
			return nil, err
		}
		if c.Type.Width() == 0 && !c.Type.IsNested() {
			values = append(values, v.Data...)
		}
		for row := 0; c.Type.IsNested() && row < v.Len; row++ {
			values = text.Append(values, v, row)
		}
	}
	return values, nil
}

// decodePack is decodeData for the files of a remote's pack, each of which ends in a trailer.
func decodePack(scratch string, data []byte) (values []byte, _ error) {
	for file := range bytes.SplitAfterSeq(data, []byte("\x01\x00\x00\x00TARN")) {
		if len(file) > 0 {
			more, err := decodeData(scratch, ".log", file)
			if err != nil {
				return nil, err
			}
			values = append(values, more...)
		}
	}
	return values, nil
}

func decodeAvro(data []byte) (records []byte, _ error) {
	r, err := ocf.NewReader(bytes.NewReader(data))
	for err == nil {
		var record any
		err = r.Decode(&record)
		records = fmt.Appendf(records, "%s", record)
	}
	if errors.Is(err, io.EOF) {
		return records, nil
	}
	return nil, err
}
