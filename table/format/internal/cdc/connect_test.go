package cdc

import (
	"testing"
)

func TestDebeziumTypes(t *testing.T) {
	const connect, debezium = `"name":"org.apache.kafka.connect.data.`, `"name":"io.debezium.`
	var readings []reading
	for _, c := range []struct{ typ, declared, value, want, refusal string }{
		{"decimal(9,2)", connect + `Decimal","parameters":{"scale":"2"}`, `"+DE="`, "-19.99", ""},
		{"decimal(9,3)", connect + `Decimal","parameters":{"scale":"2"}`, `19.99`, "19.990", ""},
		{"decimal(9,1)", connect + `Decimal","parameters":{"scale":"2"}`, `"+DE="`, "", "decimal places"},
		{"int64", connect + `Decimal","parameters":{"scale":"-2"}`, `"AQ=="`, "100", ""},
		{"float64", debezium + `data.VariableScaleDecimal"`, `{"scale":3,"value":"MDk="}`, "12.345", ""},
		{"date", debezium + `time.Date"`, `-1`, "1969-12-31", ""},
		{"date", debezium + `time.IsoDate"`, `"2024-03-01Z"`, "2024-03-01", ""},
		{"timestamp", connect + `Timestamp"`, `1000`, "1970-01-01T00:00:01", ""},
		{"timestamp", debezium + `time.MicroTimestamp"`, `1000`, "1970-01-01T00:00:00.001", ""},
		{"timestamp", debezium + `time.NanoTimestamp"`, `1709287200000001999`, "2024-03-01T10:00:00.000001", ""},
		{"timestamp", debezium + `time.IsoTimestamp"`, `"2024-03-01T10:00:00Z"`, "2024-03-01T10:00:00", ""},
		{"timestamptz", debezium + `time.ZonedTimestamp"`, `"2024-03-01T12:00:00+02:00"`, "2024-03-01T10:00:00Z", ""},
		{"timestamp", debezium + `time.Timestamp"`, `9223372036825200000`, "+294247-01-10T04:00:25.2", ""},
		{"timestamptz", debezium + `time.ZonedTimestamp"`, `"infinity"`, "+294247-01-10T04:00:25.2Z", ""},
		{"int64", debezium + `time.Timestamp"`, `1000`, "1000", ""},
		{"string", debezium + `time.MicroTime"`, `36000500000`, "10:00:00.5", ""},
		{"int64", debezium + `data.Bits"`, `"AQI="`, "513", ""},
		{"json", debezium + `data.Json"`, `"{\"a\": 1}"`, `{"a":1}`, ""},
		{"binary", `"type":"bytes"`, `"AAH/"`, "AAH/", ""},
		{"bool", `"type":"int16"`, `1`, "true", ""},

		{"decimal(9,2)", "", `"+DE="`, "-19.99", ""},
		{"decimal(9,2)", "", `"-19.99"`, "-19.99", ""},
		{"decimal(9,2)", "", `"1234"`, "", "digits or base64"},
		{"date", "", `19783`, "2024-03-01", ""},
		{"timestamp", "", `1709287200500`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `1709287200500000`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `1709287200500000000`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `86400000000000`, "", "could count ms or us"},
	} {
		input, rows := `{"op":"c","after":{"v":`+c.value+`}}`, "+I|"+c.want
		if c.declared != "" {
			input = `{"schema":{"fields":[{"field":"after","fields":[{"field":"v",` + c.declared + `}]}]},"payload":` + input + `}`
		}
		if c.refusal != "" {
			rows = ""
		}
		readings = append(readings, reading{name: c.typ + c.value, columns: "v " + c.typ, input: input, rows: rows, refusal: c.refusal})
	}
	check(t, "v string", readings)
}
