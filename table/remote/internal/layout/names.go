package layout

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Folder is where the objects of one kind are. Each name in it starts with the number of a segment.
type Folder string

// The folders of a remote.
const (
	Segments    Folder = "segments/"
	Checkpoints Folder = "checkpoints/"
	Parts       Folder = "parts/"
	Data        Folder = "data/"
	Floors      Folder = "oldest/" // empty objects, of which the highest names the oldest moment that is kept
)

const digits = 20

// Name returns the name of the folder's object with some number, or what the names of such objects start with.
func (f Folder) Name(number int64) string { return fmt.Sprintf("%s%0*d", f, digits, number) }

// Number returns the number in an object's name, unless the object is not tarn's.
func (f Folder) Number(name string) (int64, bool) {
	rest, ok := strings.CutPrefix(name, string(f))
	if !ok || len(rest) < digits || len(rest) > digits && f != Parts && f != Data {
		return 0, false
	}
	n, err := strconv.ParseInt(rest[:digits], 10, 64)
	return n, err == nil && n > 0
}

// Numbers lists the numbers above some number that a folder has, in order.
func (r Reader) Numbers(ctx context.Context, f Folder, above int64) ([]int64, error) {
	objects, err := r.Store.List(ctx, string(f), f.Name(above))
	var numbers []int64
	for _, o := range objects {
		if n, ok := f.Number(o.Name); ok {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}
