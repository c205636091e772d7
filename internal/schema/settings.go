package schema

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tarnlake/tarn/internal/fault"
)

// Settings tune a table. Changing them takes no commit number.
type Settings struct {
	Retain       time.Duration `cbor:"Retain"`       // how long a superseded commit stays readable
	BucketSize   int64         `cbor:"BucketSize"`   // the bytes past which a bucket grows, and the size aimed at for keyless files
	TombstoneTTL time.Duration `cbor:"TombstoneTTL"` // 0 keeps tombstones for ever
	ClusterBy    []ColumnID    `cbor:"ClusterBy"`
	Bloom        []ColumnID    `cbor:"Bloom"`
	AutoPublish  bool          `cbor:"AutoPublish"`
	AutoCompact  bool          `cbor:"AutoCompact"`
	ExpireBy     ColumnID      `cbor:"ExpireBy,omitzero"`
	ExpireAfter  time.Duration `cbor:"ExpireAfter,omitzero"` // 0 keeps rows for ever
}

// DefaultSettings returns the settings of a table that sets none.
func DefaultSettings() Settings {
	return Settings{Retain: time.Hour, BucketSize: 128 << 20, AutoCompact: true}
}

// With returns the settings with some changed, by name and as text. Columns are named as in s.
func (t Settings) With(s *Schema, values map[string]string) (Settings, error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var err error
		value := values[name]
		switch name {
		case "retain":
			t.Retain, err = ParseDuration(value)
		case "bucket-size":
			t.BucketSize, err = ParseSize(value)
		case "tombstone-ttl":
			t.TombstoneTTL, err = parseTTL(value)
		case "cluster-by":
			if t.ClusterBy, err = s.parseIDs(value); len(t.ClusterBy) > 0 && s.Keyed() {
				err = fault.Invalidf("a table with a key is sorted by its key; use bloom to skip by another column")
			}
		case "bloom":
			t.Bloom, err = s.parseIDs(value)
		case "auto-publish":
			t.AutoPublish, err = parseBool(value)
		case "auto-compact":
			t.AutoCompact, err = parseBool(value)
		case "expire-by":
			t.ExpireBy, err = s.parseExpireBy(value)
		case "expire-after":
			t.ExpireAfter, err = parseExpireAfter(value)
		default:
			known := slices.Sorted(maps.Keys(t.Text(s)))
			return Settings{}, fault.Invalidf("unknown setting %q (the settings are %s)%s", name, strings.Join(known, ", "), fault.Suggest(name, known))
		}
		if err != nil {
			return Settings{}, fault.Invalidf("setting %s: %w", name, err)
		}
	}
	return t, nil
}

// Text returns every setting as With reads it.
func (t Settings) Text(s *Schema) map[string]string {
	t = t.Within(s)
	var expireBy []ColumnID
	if s.ByID(t.ExpireBy) != nil {
		expireBy = append(expireBy, t.ExpireBy)
	}
	return map[string]string{
		"retain":        formatDuration(t.Retain),
		"bucket-size":   formatSize(t.BucketSize),
		"tombstone-ttl": formatOrNever(t.TombstoneTTL),
		"cluster-by":    s.formatIDs(t.ClusterBy),
		"bloom":         s.formatIDs(t.Bloom),
		"auto-publish":  strconv.FormatBool(t.AutoPublish),
		"auto-compact":  strconv.FormatBool(t.AutoCompact),
		"expire-by":     s.formatIDs(expireBy),
		"expire-after":  formatOrNever(t.ExpireAfter),
	}
}

// Within returns the settings without the columns that s no longer has.
func (t Settings) Within(s *Schema) Settings {
	dropped := func(id ColumnID) bool { return s.ByID(id) == nil || s.ByID(id).Type.IsNested() }
	t.ClusterBy = slices.DeleteFunc(slices.Clone(t.ClusterBy), dropped)
	t.Bloom = slices.DeleteFunc(slices.Clone(t.Bloom), dropped)
	return t
}

const never = "never"

func formatOrNever(d time.Duration) string {
	if d == 0 {
		return never
	}
	return formatDuration(d)
}

// parseTTL reads "0s" as "at once", the shortest time there is, since the zero TombstoneTTL means never.
func parseTTL(text string) (time.Duration, error) {
	if text == never || text == "" {
		return 0, nil
	}
	ttl, err := ParseDuration(text)
	return max(ttl, time.Nanosecond), err
}

func parseBool(text string) (bool, error) {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return false, fault.Invalidf("%q is neither true nor false", text)
	}
	return b, nil
}

func (s *Schema) parseIDs(text string) ([]ColumnID, error) {
	names, err := ParseNames(text)
	if len(names) == 0 {
		return nil, err
	}
	ids, err := s.IDs(names)
	for i := 0; err == nil && i < len(ids); i++ {
		err = s.ByID(ids[i]).checkFlat("be sorted or hashed")
	}
	return ids, err
}

func (s *Schema) formatIDs(ids []ColumnID) string {
	names := s.Names(ids)
	for i, name := range names {
		names[i] = Quote(name)
	}
	return strings.Join(names, ",")
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

// ParseSize reads a positive number of bytes, such as "4096", "256MiB" or "1.5GB".
func ParseSize(text string) (int64, error) {
	trimmed := strings.TrimSpace(text)
	number := strings.TrimRightFunc(trimmed, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	size := n * sizeUnits[strings.ToLower(trimmed[len(number):])]
	if err != nil || size < 1 || size >= math.MaxInt64 {
		return 0, fault.Invalidf("%q is not a size; write one such as 256MiB or 2GiB", text)
	}
	return int64(size), nil
}

// formatSize gives a size exactly, in the largest unit that divides it.
func formatSize(size int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; size != 0 && size%1024 == 0 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprint(size, units[0])
}

const day = 24 * time.Hour

// ParseDuration reads a duration that is not negative, such as "90s", "1h30m" or "7d".
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	var days float64
	var err error
	if before, after, ok := strings.Cut(rest, "d"); ok {
		days, err = strconv.ParseFloat(before, 64)
		if after == "" {
			after = "0"
		}
		rest = after
	}
	d, restErr := time.ParseDuration(rest)
	if fits := days >= 0 && d >= 0 && days*float64(day)+float64(d) < math.MaxInt64; err != nil || restErr != nil || !fits {
		return 0, fault.Invalidf("%q is not a duration; write one such as 0s, 30m, 12h or 7d", text)
	}
	return time.Duration(days*float64(day)) + d, nil
}

func formatDuration(d time.Duration) string {
	switch {
	case d == 0 || d%time.Minute != 0:
		return d.String()
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return strings.TrimSuffix(d.String(), "0s")
	}
}
