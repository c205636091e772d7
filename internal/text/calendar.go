package text

import "time"

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
)

// civil returns the date that lies so many days after 1970-01-01.
func civil(days int64) (year, month, day int) {
	y, m, d := time.Unix(days*secondsPerDay, 0).UTC().Date()
	return y, int(m), d
}

// daysBefore counts the days of a common year that precede each month.
var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// epochDay is the inverse of civil, and reports whether there is such a date. It is several times as fast as
// time.Date, which also does not check.
func epochDay(year, month, day int) (int64, bool) {
	if month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	first, end := daysBefore[month-1], daysBefore[month]
	if month >= 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		if end++; month > 2 {
			first++
		}
	}
	// Whole 400-year cycles are added, so that the divisions see no negative year.
	const cycles, daysPerCycle, daysTo1970 = 1 << 22, 146_097, 719_162
	past := uint64(year - 1 + 400*cycles)
	days := int64(past*365+past/4-past/100+past/400) - cycles*daysPerCycle - daysTo1970
	return days + int64(first+day-1), first+day <= end
}
