package mysql

import (
	"regexp"
	"slices"
	"strings"
)

// definition is what a statement says of a column.
type definition struct {
	columnType
	notNull, saysNull bool
	// given is the text of its default, if it has one other than NULL. isLiteral says that this is a plain number or string.
	given     *string
	isLiteral bool
	isString  bool
}

// readDefinition reports false if it meets anything that it does not know to leave values alone, such as AUTO_INCREMENT or AS.
func readDefinition(s *tokens) (d definition, ok bool) {
	d.columnType = readType(s)
	for !s.done() {
		switch {
		case s.accept("NOT", "NULL"):
			d.notNull = true
		case s.accept("NULL"), s.accept("DEFAULT", "NULL"):
			d.saysNull = true
		case s.accept("DEFAULT"):
			d.readDefault(s)
		case s.accept("COMMENT"), s.accept("AFTER"), s.accept("COLLATE"), s.accept("CHARACTER", "SET"), s.accept("CHARSET"):
			if s.next().is("binary") {
				return d, false
			}
		case s.accept("FIRST"), s.accept("VISIBLE"), s.accept("INVISIBLE"), s.accept("UNIQUE", "KEY"), s.accept("UNIQUE"):
		default:
			return d, false
		}
	}
	return d, d.name != "" && (d.name != "float" || len(d.arguments) != 1) // FLOAT(30) is a DOUBLE
}

func (d *definition) readDefault(s *tokens) {
	sign := ""
	if s.accept("-") {
		sign = "-"
	}
	t := s.next()
	value := sign + t.text
	switch {
	case t.is("TRUE"):
		value = sign + "1"
	case t.is("FALSE"):
		value = sign + "0"
	case t.kind == bare && s.accept("."):
		value += "." + s.next().text
	}
	d.given, d.isString, d.isLiteral = &value, t.kind == text && sign == "", t.kind == text && sign == "" || plainNumber.MatchString(value)
}

var (
	plainNumber = regexp.MustCompile(`^(0|-?[1-9]\d*|-?0\.0*[1-9]\d*|0\.0+|-?[1-9]\d*\.\d+)$`)
	plainDate   = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	plainMoment = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$`)
)

// initialValue returns what a new column has in the rows that exist. It reports false unless the server surely kept that as written.
func (d definition) initialValue() (value *string, ok bool) {
	isText := d.tarnType() == "string" && !d.hasLabels()
	isNumber := d.isInteger() || d.name == "decimal" && d.tarnType() != "" || (d.name == "double" || d.name == "float") && len(d.arguments) == 0
	switch {
	case d.given == nil && !d.notNull:
		return nil, d.name != "timestamp" || d.saysNull // a setting can make that one the present time
	case d.given == nil && isNumber:
		return new("0"), true
	case d.given == nil || !d.isLiteral:
		return new(""), d.given == nil && isText
	}
	_, fraction, _ := strings.Cut(*d.given, ".")
	switch given := *d.given; {
	case isNumber:
		fits := d.name == "double" || d.name == "decimal" && len(fraction) <= d.argument(1, 0) || fraction == ""
		return d.given, plainNumber.MatchString(given) && fits
	case isText:
		return d.given, d.isString && !strings.HasSuffix(given, " ")
	case d.name == "enum":
		return d.given, d.isString && slices.Contains(d.arguments, given) && !strings.HasSuffix(given, " ")
	}
	return d.given, d.name == "date" && plainDate.MatchString(*d.given) || d.name == "datetime" && plainMoment.MatchString(*d.given)
}

// textTypes are in the order of the lengths that they can hold. The first two have their own.
var textTypes = []string{"char", "varchar", "text", "mediumtext", "longtext"}

// keepsValuesOf reports whether the values of a type stay as they are in this one, given that none was refused.
func (d definition) keepsValuesOf(old columnType) bool {
	from, to := slices.Index(textTypes, old.name), slices.Index(textTypes, d.name)
	switch {
	case d.name == "timestamp" && !d.saysNull: // NULL may become the present time
		return false
	case old.isInteger() && d.isInteger():
		return true
	case old.name == "decimal" && d.name == "decimal":
		return old.argument(1, 0) == d.argument(1, 0)
	case from >= 0 && to >= from: // spaces at the end are cut off in silence
		return to > 1 || d.argument(0, 1) >= old.argument(0, 1)
	case old.hasLabels() && d.name == old.name:
		return len(d.arguments) >= len(old.arguments) && slices.Equal(d.arguments[:len(old.arguments)], old.arguments)
	}
	return d.name == old.name && slices.Equal(d.arguments, old.arguments)
}
