package text

import (
	"strings"
)

// Clock is a time of day and its zone, as they were written.
type Clock struct {
	Timed bool // a time of day was written
	Zoned bool // so was a zone
	Finer bool // it has digits other than 0 after the microseconds

	seconds, micros int
	offset          int // seconds east of UTC
}

const spaces = " \u00a0\u202f"

// cut reads the time of day in text, if there is one, and returns what stands before and after it.
func (c *Clock) cut(text string) (before, after string, ok bool) {
	var hour, minute, second string
	if len(text) >= 15 && text[8] == 'T' && allDigits(text[:8]) && allDigits(text[9:15]) {
		before, hour, minute, second, after = text[:8], text[9:11], text[11:13], text[13:15], text[15:]
	} else if colon := strings.IndexByte(text, ':'); colon >= 0 {
		start := colon
		for start > 0 && text[start-1]-'0' <= 9 {
			start--
		}
		before, hour = text[:start], text[start:colon]
		if start > 1 && text[start-1]|0x20 == 't' && text[start-2]-'0' <= 9 {
			before = text[:start-1]
		}
		if minute, after = cutDigits(text[colon+1:]); strings.HasPrefix(after, ":") {
			if second, after = cutDigits(after[1:]); len(second) != 2 {
				return "", "", false
			}
		}
	} else {
		return text, "", true
	}
	if hour == "" || len(hour) > 2 || len(minute) != 2 || atoi(minute) > 59 || atoi(second) > 59 {
		return "", "", false
	}
	if second != "" {
		after = c.cutFraction(after)
	}
	h, after, ok := cutHalfDay(atoi(hour), strings.TrimLeft(after, spaces))
	c.Timed, c.seconds = true, h*3600+atoi(minute)*60+atoi(second)
	after, zoneOK := c.cutZone(strings.TrimLeft(after, spaces))
	return before, after, ok && zoneOK && (h < 24 || c.seconds == secondsPerDay && c.micros == 0 && !c.Finer)
}

func allDigits(text string) bool {
	_, rest := cutDigits(text)
	return rest == ""
}

func (c *Clock) cutFraction(text string) string {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || text[1]-'0' > 9 {
		return text
	}
	digits, rest := cutDigits(text[1:])
	kept := min(len(digits), 6)
	c.micros, c.Finer = atoi(digits[:kept])*int(powersOfTen[6-kept]), strings.Trim(digits[kept:], "0") != ""
	return rest
}

// cutHalfDay applies any AM or PM to an hour.
func cutHalfDay(hour int, text string) (_ int, rest string, ok bool) {
	if rest, ok := cutFold(text, "am", "a.m."); ok {
		return hour % 12, rest, hour <= 12
	}
	if rest, ok := cutFold(text, "pm", "p.m."); ok {
		return hour%12 + 12, rest, hour >= 1 && hour <= 12
	}
	return hour, text, true
}

// cutZone reads Z, UTC, GMT or an offset. Other names are left: IST and CST each stand for several zones.
func (c *Clock) cutZone(text string) (rest string, ok bool) {
	text, c.Zoned = cutFold(text, "z", "utc", "gmt")
	if text == "" || text[0] != '+' && text[0] != '-' {
		return text, true
	}
	var minute, second string
	hour, rest := cutDigits(text[1:])
	switch {
	case len(hour) == 4:
		hour, minute = hour[:2], hour[2:]
	case hour == "" || len(hour) > 2:
		return "", false
	case strings.HasPrefix(rest, ":"):
		if minute, rest = cutDigits(rest[1:]); len(minute) != 2 {
			return "", false
		}
		if len(rest) >= 3 && rest[0] == ':' && allDigits(rest[1:3]) {
			second, rest = rest[1:3], rest[3:]
		}
	}
	c.Zoned, c.offset = true, atoi(hour)*3600+atoi(minute)*60+atoi(second)
	if text[0] == '-' {
		c.offset = -c.offset
	}
	// After an offset, a name adds nothing: Go writes "+0100 CET", JavaScript "(Central…)" and Java "[Europe/Paris]".
	// PostgreSQL writes the era there.
	name := strings.TrimLeft(rest, spaces)
	if name != "" && !strings.HasPrefix(strings.TrimPrefix(name, "("), "BC") && (name[0] == '(' || name[0] == '[' || name != rest && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "") {
		rest = ""
	}
	return rest, atoi(hour) <= 23 && atoi(minute) <= 59 && atoi(second) <= 59
}
