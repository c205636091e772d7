package format_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/tarnlake/tarn/table/format"
)

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write([]byte(content)))
	must(0, w.Close())
	return out.String()
}

func zstded(content string) string {
	return string(must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll([]byte(content), nil))
}

func TestAnOrdinaryFileGivesTheRowsOfACleanOne(t *testing.T) {
	const clean = "id,name,price\n1,Zoë,1.5\n2,René,20\n"
	with := func(old, new string) string { return strings.ReplaceAll(clean, old, new) }
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		return must(unicode.UTF16(order, mark).NewEncoder().String(clean))
	}
	var readings []reading
	for name, input := range map[string]string{
		"clean":                 clean,
		"no last line break":    strings.TrimSuffix(clean, "\n"),
		"BOM":                   "\ufeff" + clean,
		"UTF-16LE":              utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":              utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 with no BOM":    utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"Windows-1252":          must(charmap.Windows1252.NewEncoder().String(clean)),
		"CRLF":                  with("\n", "\r\n"),
		"CR":                    with("\n", "\r"),
		"CRCRLF":                with("\n", "\r\r\n"),
		"semicolons":            with(",", ";"),
		"tabs":                  with(",", "\t"),
		"bars":                  with(",", "|"),
		"declared delimiter":    "sep=:\r\n" + with(",", ":"),
		"spaces after commas":   with(",", ", "),
		"trailing delimiters":   with("\n", ",\n"),
		"only rows trail":       "id,name,price\n1,Zoë,1.5,\n2,René,20,\n",
		"all quoted":            `"id","name","price"` + "\n" + `"1","Zoë","1.5"` + "\n" + `"2","René","20"` + "\n",
		"title":                 "Price list\n" + clean,
		"padded title":          "Price list,,\nMarch 2024,,\n,,\n" + clean,
		"title naming a column": "Price\n" + clean,
		"comments above":        "# made today, by us, for you\n# and again, by us, too\n" + clean,
		"empty rows":            "\n\n" + with("\n", "\n\n,,\n  \n"),
		"header in capitals":    with("id,name,price", " ID ,Name\u00a0,PRICE"),
		"other column order":    "price,id,name\n1.5,1,Zoë\n20,2,René\n",
		"decimal commas":        "id;name;price\n1;Zoë;1,5\n2;René;20,00\n",
		"end-of-file mark":      clean + "\x1a",
		"a commit column":       "_commit,id,name,price\n7,1,Zoë,1.5\n8,2,René,20\n",
		"gzip":                  gzipped(clean),
		"joined gzip":           gzipped(clean[:20]) + gzipped(clean[20:]),
		"zstd":                  zstded(clean),
		"gzipped UTF-16":        gzipped(utf16(unicode.LittleEndian, unicode.UseBOM)),
	} {
		readings = append(readings, reading{name: name, input: input, rows: "1|Zoë|1.5\n2|René|20"})
	}
	check(t, "id int64, name string, price float64", readings)
}

func TestCSVCells(t *testing.T) {
	check(t, "id int64, a string, b int32", []reading{
		{name: "NULL and the empty string", input: "id,a,b\n1,,\n2,\"\",\"\"\n", rows: "1|NULL|NULL\n2||NULL"},
		{name: "quotes", input: "id,a\n1,\"x,\"\"y\"\"\r\nz\"\n2,5\" nail\n", rows: "1|x,\"y\"\r\nz|~\n2|5\" nail|~"},
		{name: "spaces belong to text", input: "id,a,b\n 1 , x , 2 \n", rows: "1| x |2"},
		{name: "quotes after a space", input: "id, a, b\n1, \"x,y\", 2\n2, z, \n3,\"q\", 3\n", rows: "1|x,y|2\n2|z|NULL\n3|q|3"},
		{name: "ops", input: "_op,id\n-D,1\n,2\n", rows: "-D|1|~|~\n2|~|~"},
		{name: "NULL spelled", options: format.Options{Nulls: []string{"NA"}}, input: "id,a,b\n1,NA,NA\n2,\"NA\",\"NA\"\n", rows: "1|NULL|NULL\n2|NA|NULL"},
		{name: "delimiter given", options: format.Options{Delimiter: "~"}, input: "id~a\n1~x,y\n", rows: "1|x,y|~"},
		{name: "encoding given", options: format.Options{Encoding: "cp1251"}, input: "id,a\n1,\xcf\xf0\xe8\xe2\xe5\xf2\n", rows: "1|Привет|~"},
		{name: "only a header", input: "id,a\n"},
		{name: "nothing", input: ""},
		{name: "words parted otherwise", columns: "id int64, unit_price int64", input: "ID,Unit Price\n1,2\n", rows: "1|2"},
		{name: "names that differ in case", columns: "a int64, A int64", input: "A,a\n1,2\n", rows: "2|1"},
		{name: "a row of NULLs without a key", columns: "a int64, b int64", input: "a,b\n,\n\n1,2\n", rows: "NULL|NULL\n1|2"},
		{name: "a NULL alone without a key", columns: "a int64", input: "a\n\n1\n\n", rows: "NULL\n1\nNULL"},
		{name: "a row that looks like the header", columns: "a string, b string", input: "a,b\nb,a\n", rows: "b|a"},
	})
}

func TestBadCSVNamesItsPlace(t *testing.T) {
	check(t, "id int64, name string, qty int32", []reading{
		{name: "wrong type", input: "id,qty\n1,1\n2,12x\n3,3\n", rows: "1|~|1", refusal: `in line 3, column "qty": "12x" is not an int32`},
		{name: "overflow", input: "id,qty\n1,3000000000\n", refusal: `line 2, column "qty".*out of range`},
		{name: "fraction", input: "id,qty\n1,1.5\n", refusal: `line 2, column "qty"`},
		{name: "the earliest of two", input: "id,qty\n1,x\ny,2\n", refusal: `line 2, column "qty"`},
		{name: "lines count titles and breaks in cells", input: "Title\r\n\r\nid,name,qty\r\n1,\"a\r\nb\",1\r\n\r\n2,c,x\r\n", rows: "1|a\r\nb|1", refusal: `line 7, column "qty"`},
		{name: "NULL spelled", input: "id,qty\n1,N/A\n", refusal: `--null 'N/A'`},
		{name: "unknown column", input: "id,qyt\n1,1\n", refusal: `line 1: .*"qyt"; did you mean "qty"`},
		{name: "new column", input: "id,colour\n1,red\n", refusal: `"colour"; --evolve`},
		{name: "no header", input: "1,a,1\n2,b,2\n", refusal: `line 1: .*header`},
		{name: "column twice", input: "id,qty,Qty\n1,1,1\n", refusal: `line 1: .*"qty" twice`},
		{name: "short row", input: "id,name,qty\n1,a,1\n2,b\n", rows: "1|a|1", refusal: `line 3: .*lacks column "qty"`},
		{name: "long row", input: "id,name\n1,a\n2,b,c\n", rows: "1|a|~", refusal: `line 3: .*in quotes`},
		{name: "cut off", input: "id,name,qty\n1,a,1\n2,b", rows: "1|a|1", refusal: `line 3: .*cut off`},
		{name: "open quote", input: "id,name\n1,a\n2,\"b\n3,c\n", rows: "1|a|~", refusal: `line 3, column "name": .*never closed`},
		{name: "text after a quote", input: "id,name\n1,\"a\"b\n", refusal: `line 2, column "name": .*closing quote`},
		{name: "mixed encodings", input: "id,name\n1,Zoë\n2,Ren\xe9\n", rows: "1|Zoë|~", refusal: `line 3: .*--encoding`},
		{name: "another script", input: "id,name\n1,\xcf\xf0\xe8\xe2\xe5\xf2\n", refusal: `line 2: .*--encoding`},
		{name: "a workbook", input: "PK\x03\x04\x14\x00", refusal: `in: .*save it as CSV`},
		{name: "not text", input: "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00", refusal: `not text`},
		{name: "gzip cut off", input: gzipped("id\n1\n2\n")[:12], refusal: `in: the gzip data is cut off`},
	})
}

func TestOptionsAreChecked(t *testing.T) {
	for pattern, o := range map[string]format.Options{
		"--format":       {Format: format.Table},
		"--delimiter":    {Delimiter: "||"},
		"encoding":       {Encoding: "klingon"},
		"--date-order":   {DateOrder: "dym"},
		"--decimal":      {Decimal: ";"},
		"--source-table": {Format: format.CSV, SourceTable: "t"},
	} {
		_, err := format.Open(nil, o)
		wantRefusal(t, err, pattern)
	}
}
