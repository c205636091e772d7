package simulation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"sync"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
)

// addPublished reads each Iceberg table as an outside reader does, from its version hint down to its data files.
func (p picture) addPublished(d *disktest.FS) error {
	for _, path := range d.Files() {
		if filepath.Base(path) == "version-hint.text" {
			rows, err := publishedRows(d, path)
			if err != nil {
				if errors.Is(err, fs.ErrNotExist) {
					err = fmt.Errorf("%w: %w", errWrong, err)
				}
				return during(err, "reading the Iceberg table")
			}
			p["the Iceberg table in "+filepath.Dir(path)] = fmt.Sprint(rows, " rows")
		}
	}
	return nil
}

func publishedRows(d disk.FS, hintPath string) (rows int64, _ error) {
	hint, err := disk.ReadFile(d, hintPath)
	if err != nil {
		return 0, err
	}
	data, err := disk.ReadFile(d, filepath.Join(filepath.Dir(hintPath), fmt.Sprintf("v%s.metadata.json", hint)))
	if err != nil {
		return 0, err
	}
	var metadata struct {
		Snapshots []struct {
			List string `json:"manifest-list"`
		}
	}
	if err := json.Unmarshal(data, &metadata); err != nil {
		return 0, err
	}
	type manifest struct {
		Path string `avro:"manifest_path"`
	}
	type entry struct {
		File struct {
			Content int    `avro:"content"`
			Path    string `avro:"file_path"`
			Rows    int64  `avro:"record_count"`
			Size    int    `avro:"file_size_in_bytes"`
		} `avro:"data_file"`
	}
	err = eachRecord(d, metadata.Snapshots[len(metadata.Snapshots)-1].List, func(m manifest) error {
		return eachRecord(d, m.Path, func(e entry) error {
			data, err := disk.ReadFile(d, strings.TrimPrefix(e.File.Path, "file://"))
			if err == nil && (len(data) != e.File.Size || !bytes.HasSuffix(data, []byte("PAR1"))) {
				err = fmt.Errorf("%w: %s is not whole", errWrong, e.File.Path)
			}
			rows += e.File.Rows
			if e.File.Content != 0 { // position deletes
				rows -= 2 * e.File.Rows
			}
			return err
		})
	})
	return rows, err
}

func eachRecord[T any](d disk.FS, location string, visit func(T) error) error {
	data, err := disk.ReadFile(d, strings.TrimPrefix(location, "file://"))
	if err != nil {
		return err
	}
	records, known := decoded.Load(string(data))
	if !known {
		if records, err = decodeAvro[T](data); err != nil {
			return fmt.Errorf("%w: %s: %w", errWrong, location, err)
		}
		decoded.Store(string(data), records)
	}
	for _, record := range records.([]T) {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

// decoded has the records of the Avro files seen, by content. Parsing their schemas would take half of a test.
var decoded sync.Map

func decodeAvro[T any](data []byte) (records []T, _ error) {
	r, err := ocf.NewReader(bytes.NewReader(data), ocf.WithDecodeOpts(avro.SkipUnknown()))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		var record T
		if err := r.Decode(&record); errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
}

// withIcebergOf returns the picture with the Iceberg tables and the traces of another.
func (p picture) withIcebergOf(other picture) picture {
	mixed := maps.Clone(p)
	for part := range p {
		if strings.HasPrefix(part, "the Iceberg") || part == traces {
			mixed[part] = other[part]
		}
	}
	return mixed
}
