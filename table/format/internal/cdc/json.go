package cdc

import (
	"strconv"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// content returns the content of a string, nothing for null, and any other value as it is written.
func content(v jsonscan.Value) []byte {
	switch v.Kind {
	case jsonscan.String:
		if text, err := v.Text(); err == nil {
			return text
		}
	case jsonscan.Null:
		return nil
	}
	return v.Raw
}

// member returns the value of an object's field, or one of kind Missing.
func member(object jsonscan.Value, field string) jsonscan.Value {
	for key, value := range object.Members() {
		if string(content(key)) == field {
			return value
		}
	}
	return jsonscan.Value{}
}

// integer returns 0 for a value that is not an integer, in quotes or bare.
func integer(v jsonscan.Value) int64 {
	if absent(v) {
		return 0
	}
	n, _ := strconv.ParseInt(string(content(v)), 10, 64)
	return n
}

func absent(v jsonscan.Value) bool { return v.Kind == jsonscan.Missing || v.Kind == jsonscan.Null }

func oneOf(word []byte, words ...string) bool {
	for _, w := range words {
		if string(word) == w {
			return true
		}
	}
	return false
}
