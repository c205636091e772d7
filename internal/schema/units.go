package schema

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tarnlake/tarn/internal/fault"
)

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
