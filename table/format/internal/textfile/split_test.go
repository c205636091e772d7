package textfile

import (
	"strings"
	"testing"
)

func TestRecordsEndWhereverTheTextWasSplit(t *testing.T) {
	// A bar marks the end of the last whole record.
	for marked, s := range map[string]splitter{
		"a,b\nc,d\n|e":                     &csvSplitter{dialect: dialect{delimiter: ','}},
		"5\" nail\r|\"open\nquote":         &csvSplitter{dialect: dialect{delimiter: ','}},
		"a;\"b\"\"\n\"\n|c;\"\n":           &csvSplitter{dialect: dialect{delimiter: ';'}},
		"a, b\n|c, \"d\n":                  &csvSplitter{dialect: dialect{delimiter: ',', padded: true}},
		"{\"a\":\"}\\\"\"}\n|{\"b\":[\n{}": &jsonSplitter{},
		`[{"a":[1]},{"b":"]"}|,{"c":{}`:    &jsonSplitter{array: true},
	} {
		want, src := strings.Index(marked, "|"), []byte(strings.Replace(marked, "|", "", 1))
		for at := range src {
			s.restart(true)
			end := s.Scan(src[:at])
			if later := s.Scan(src[at:]); later > 0 {
				end = at + later
			}
			if end != want {
				t.Errorf("%q, split at %d, ends at %d", marked, at, end)
			}
		}
	}
}
