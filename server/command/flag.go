package command

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Flag is one option of a command.
type Flag struct {
	Name string
	// Letter is its short form on the command line, if it has one.
	Letter string
	// Usage is its line of help, with the name of its value in backquotes.
	Usage string
	// Set checks a value and stores it. It is called for each use of the flag.
	Set func(value string) error
	// Switch, if set, says that the flag needs no value, and is where it stores true or false.
	Switch *bool
	// Choices are the values that it takes, if those are a few words.
	Choices []string

	needs, excludes []string
}

// Check refuses flags that do not go together. It asks given whether a flag was used and, if it is a switch, is on.
func Check(flags []Flag, given func(name string) bool) error {
	for _, f := range flags {
		if !given(f.Name) {
			continue
		}
		if at := slices.IndexFunc(f.needs, func(other string) bool { return !given(other) }); at >= 0 {
			return fmt.Errorf("--%s needs --%s", f.Name, f.needs[at])
		}
		if at := slices.IndexFunc(f.excludes, given); at >= 0 {
			return fmt.Errorf("--%s cannot be used with --%s", f.Name, f.excludes[at])
		}
	}
	return nil
}

func (f Flag) needing(others ...string) Flag {
	f.needs = others
	return f
}

func (f Flag) excluding(others ...string) Flag {
	f.excludes = others
	return f
}

func parsed[T any](into *T, parse func(string) (T, error), name, usage string) Flag {
	return Flag{Name: name, Usage: usage, Set: func(value string) (err error) {
		*into, err = parse(value)
		return err
	}}
}

func toggle(into *bool, name, usage string) Flag {
	f := parsed(into, func(value string) (bool, error) {
		on, err := strconv.ParseBool(value)
		if err != nil {
			err = errors.New("use true or false")
		}
		return on, err
	}, name, usage)
	f.Switch = into
	return f
}

func text(into *string, name, usage string) Flag {
	return parsed(into, func(value string) (string, error) { return value, nil }, name, usage)
}

// Name is a flag whose value cannot be blank, so that an unset variable does not turn it into its default.
func Name(into *string, name, usage string) Flag {
	return parsed(into, func(value string) (string, error) {
		if strings.TrimSpace(value) == "" {
			return "", errors.New("it is blank")
		}
		return value, nil
	}, name, usage)
}

// Number is a flag of a commit, an epoch or a count.
func Number(into **int64, name, usage string) Flag {
	return parsed(into, func(value string) (*int64, error) {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < 0 {
			return nil, errors.New("give a whole number, 0 or more")
		}
		return &n, nil
	}, name, usage)
}

// Names is a flag of names separated by commas, which may repeat.
func Names(into *[]string, name, usage string) Flag {
	return Flag{Name: name, Usage: usage, Set: func(value string) error {
		list := strings.Split(value, ",")
		if strings.ContainsAny(value, "\"\r\n") {
			r := csv.NewReader(strings.NewReader(value))
			r.TrimLeadingSpace, r.LazyQuotes = true, true
			records, _ := r.ReadAll()
			list = slices.Concat(records...)
		}
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
		}
		if len(list) == 0 || slices.Contains(list, "") {
			return errors.New("give names separated by commas")
		}
		*into = append(*into, list...)
		return nil
	}}
}

// Choice is a flag that takes one of a few words. The usage names them where it has %s.
func Choice[T ~string](into *T, name, usage string, words ...string) Flag {
	oneOf := strings.Join(words[:max(len(words)-1, 1)], ", ")
	if len(words) > 1 {
		oneOf += " or " + words[len(words)-1]
	}
	f := parsed(into, func(value string) (T, error) {
		if value = strings.ToLower(value); !slices.Contains(words, value) {
			return "", errors.New("use " + oneOf)
		}
		return T(value), nil
	}, name, strings.Replace(usage, "%s", oneOf, 1))
	f.Choices = words
	return f
}
