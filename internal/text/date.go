package text

import (
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/schema"
)

// date is the parts of a date in the order written.
type date struct {
	numbers  [3]string
	count    int
	month    int  // if it was written as a word
	monthAt  int  // how many numbers precede that word
	negative bool // the year
}

// add takes the numbers and words of text, and reports whether all of them can be part of a date.
func (d *date) add(text string) bool {
	if digits, _ := cutDigits(text[min(1, len(text)):]); d.count == 0 && len(digits) >= 4 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	for text != "" {
		var ok bool
		switch c := text[0]; {
		case c-'0' <= 9:
			if d.count == len(d.numbers) {
				return false
			}
			d.numbers[d.count], text = cutDigits(text)
			ok = len(d.numbers[d.count]) <= 8
			d.count++
			text, _ = cutFold(text, "st", "nd", "rd", "th", "年", "月", "日")
		case c|0x20-'a' < 26:
			n := 1
			for n < len(text) && text[n]|0x20-'a' < 26 {
				n++
			}
			ok, text = d.addWord(text[:n]), text[n:]
		case strings.IndexByte("-/., ", c) >= 0:
			ok, text = d.count > 0 || d.month > 0 || c == ',' || c == ' ' || c == '.', text[1:]
		default:
			text, ok = cutFold(text, "\u00a0", "\u202f")
		}
		if !ok {
			return false
		}
	}
	return true
}

// addWord takes an English month, or passes over a weekday or a word that joins parts.
func (d *date) addWord(word string) bool {
	abbreviates := func(name string) bool {
		_, ok := cutFold(name, word)
		return ok && len(word) >= 3
	}
	for month := time.January; month <= time.December && d.month == 0; month++ {
		if abbreviates(month.String()) {
			d.month, d.monthAt = int(month), d.count
			return true
		}
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(day.String()) {
			return true
		}
	}
	return word == "at" || word == "of"
}

// day returns d in days since 1970.
func (p *Parser) day(d *date, text []byte, t schema.Type) (days int64, err error) {
	first, second, third := d.numbers[0], d.numbers[1], d.numbers[2]
	var ok bool
	switch {
	case d.month > 0 && d.count == 2 && d.monthAt == 1 && len(first) >= 4:
		days, ok = d.toDays(first, d.month, second)
	case d.month > 0 && d.count == 2 && d.monthAt <= 1:
		days, ok = d.toDays(second, d.month, first)
	case d.month > 0:
	case d.count == 1 && len(first) == 8 && strings.HasPrefix(asString(text), first):
		days, ok = d.toDays(first[:4], atoi(first[4:6]), first[6:])
	case d.count == 3 && len(first) >= 4:
		days, ok = d.toDays(first, atoi(second), third)
	case d.count == 3:
		return p.dayByOrder(d, text, t)
	}
	if !ok {
		return 0, isNot(text, t)
	}
	return days, nil
}

// dayByOrder reads three numbers in every order that is not ruled out.
func (p *Parser) dayByOrder(d *date, text []byte, t schema.Type) (int64, error) {
	var possible Conventions
	var readings [3]int64
	count := 0
	for _, order := range [...]struct {
		name             Conventions
		year, month, day int
	}{{DayFirst, 2, 1, 0}, {MonthFirst, 2, 0, 1}, {YearFirst, 0, 1, 2}} {
		days, ok := d.toDays(d.numbers[order.year], atoi(d.numbers[order.month]), d.numbers[order.day])
		if !ok || len(d.numbers[order.month]) > 2 {
			continue
		}
		possible |= order.name
		if p.RuledOut&order.name == 0 && (count == 0 || days != readings[0]) {
			readings[count] = days
			count++
		}
	}
	switch {
	case possible == 0:
		return 0, isNot(text, t)
	case count == 0:
		return 0, ambiguous(Ambiguity{Among: Orders}, text, "is not %s in the column's order of day, month and year", WithArticle(t))
	}
	p.RuledOut |= Orders &^ possible
	if count > 1 {
		return 0, ambiguous(Ambiguity{Among: Orders, Open: true}, text, "could mean %s or %s",
			AppendDate(nil, readings[0]), AppendDate(nil, readings[1]))
	}
	return readings[0], nil
}

// toDays returns a date in days since 1970. A year of two digits lies in 1969 to 2068, as in POSIX.
func (d *date) toDays(year string, month int, day string) (int64, bool) {
	y := atoi(year)
	switch {
	case len(day) > 2 || len(year) != 2 && len(year) < 4:
		return 0, false
	case len(year) == 2:
		y = 1969 + (y+31)%100
	case d.negative:
		y = -y
	}
	return epochDay(y, month, atoi(day))
}

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
)

// dateOf returns the date that lies so many days after 1970-01-01.
func dateOf(days int64) (year, month, day int) {
	y, m, d := time.Unix(days*secondsPerDay, 0).UTC().Date()
	return y, int(m), d
}

// daysBefore counts the days of a common year that precede each month.
var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// epochDay is the inverse of dateOf, and reports whether there is such a date. It is several times as fast as
// time.Date, which also does not check.
func epochDay(year, month, day int) (int64, bool) {
	if month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	first, end := daysBefore[month-1], daysBefore[month]
	if month >= 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		end++
		if month > 2 {
			first++
		}
	}
	// Whole 400-year cycles are added, so that the divisions see no negative year.
	const cycles, daysPerCycle, daysTo1970 = 1 << 22, 146_097, 719_162
	past := uint64(year - 1 + 400*cycles)
	days := int64(past*365+past/4-past/100+past/400) - cycles*daysPerCycle - daysTo1970
	return days + int64(first+day-1), first+day <= end
}
