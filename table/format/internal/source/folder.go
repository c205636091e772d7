package source

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
)

// List returns the file at a path, or all those under a folder in the order of their names. There it leaves
// out names that start with a dot or an underscore, which is how tools mark what is not data, and lakes.
func List(path string) ([]*File, error) {
	files, err := list(path, nil)
	if err == nil && len(files) == 0 {
		err = fault.Invalidf("the folder %s holds no files to read", path)
	}
	return files, err
}

// otherEngines maps the folders that mark the table of another engine to its name.
var otherEngines = map[string]string{"_delta_log": "Delta Lake", ".hoodie": "Hudi"}

func list(path string, parents []fs.FileInfo) ([]*File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.NotFoundf("%s: %w", path, errors.Unwrap(err))
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []*File{{Name: path, Size: info.Size(), path: path}}, nil
	case !info.IsDir():
		return []*File{{Name: path, Size: -1, path: path}}, nil
	}
	if len(parents) == 0 && ownedByLake(path) {
		return nil, fault.Invalidf("%s holds a lake's own files, which are not a table's rows; pipe the rows from tarn scan --format arrow", path)
	} else if isLake(path) {
		return nil, nil
	}
	for _, parent := range parents {
		if os.SameFile(parent, info) {
			return nil, fault.Invalidf("%s is a link to a folder that holds it", path)
		}
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []*File
	for _, entry := range entries {
		if engine := otherEngines[entry.Name()]; engine != "" {
			return nil, fault.Invalidf("%s is a %s table, whose files hold removed rows too; export its rows to Parquet first", path, engine)
		}
		if strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "_") {
			continue
		}
		inside, err := list(filepath.Join(path, entry.Name()), append(parents, info))
		if err != nil {
			return nil, err
		}
		files = append(files, inside...)
	}
	return files, nil
}

// isLake recognises a lake by the file that states its format.
func isLake(dir string) bool {
	path := filepath.Join(dir, "timeline", "format")
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<10 {
		return false
	}
	text, _ := os.ReadFile(path) // if it cannot be read, reading the folder will say so
	return bytes.HasPrefix(text, []byte("tarn lake"))
}

// ownedByLake reports whether a folder is a lake, or lies among a lake's data files.
func ownedByLake(dir string) bool {
	if isLake(dir) {
		return true
	}
	dir, _ = filepath.Abs(dir) // on failure it is empty, and the loop finds nothing
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "data" && isLake(filepath.Dir(dir)) {
			return true
		}
	}
	return false
}
