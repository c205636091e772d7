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
		{"timestamp", debezium + `time.Timestamp"`, `9223372036825200000`, "infinity", ""},
		{"timestamptz", debezium + `time.ZonedTimestamp"`, `"infinity"`, "infinity", ""},
		{"int64", debezium + `time.Timestamp"`, `1000`, "1000", ""},
		{"string", debezium + `time.MicroTime"`, `36000500000`, "10:00:00.5", ""},
		{"int64", debezium + `data.Bits"`, `"AQI="`, "513", ""},
		{"json", debezium + `data.Json"`, `"{\"a\": 1}"`, `{"a":1}`, ""},
		{"binary", `"type":"bytes"`, `"AAH/"`, "AAH/", ""},
		{"bool", `"type":"int16"`, `1`, "true", ""},
		{"int32", `"type":"boolean"`, `true`, "1", ""},
		{"bool", `"type":"int16"`, `2`, "", "bool"},
		{"timestamp", debezium + `time.Timestamp"`, `-9223372036832400`, "-infinity", ""},
		{"timestamp", connect + `Timestamp"`, `9223372036825200`, "infinity", ""},
		{"timestamp", debezium + `time.MicroTimestamp"`, `-9223372036832400000`, "-infinity", ""},
		{"timestamp", debezium + `time.MicroTimestamp"`, `9223372036825200`, "2262-04-11T23:47:16.8252", ""},
		{"timestamp", debezium + `time.NanoTimestamp"`, `9223372036854775807`, "infinity", ""},
		{"timestamptz", debezium + `time.NanoTimestamp"`, `-9223372036854775808`, "-infinity", ""},
		{"timestamp", debezium + `time.IsoTimestamp"`, `"+294247-01-10T04:00:25.2Z"`, "infinity", ""},
		{"timestamp", debezium + `time.IsoTimestamp"`, `"-290308-12-21T19:59:27.6Z"`, "-infinity", ""},
		{"date", debezium + `time.Date"`, `-2147472692`, "infinity", ""},
		{"date", debezium + `time.Date"`, `-2147472691`, "-infinity", ""},
		{"date", connect + `Date"`, `-622191234`, "infinity", ""},
		{"date", debezium + `time.Date"`, `-700000000`, "", "out of range"},
		{"date", debezium + `time.IsoDate"`, `"-5877611-06-22Z"`, "-infinity", ""},
		{"string", debezium + `time.IsoTime"`, `"10:00:00Z"`, "10:00:00", ""},
		{"string", debezium + `time.ZonedTime"`, `"10:00:00Z"`, "10:00:00Z", ""},
		{"string", debezium + `time.MicroTime"`, `-3020399000000`, "-838:59:59", ""},
		{"date", debezium + `time.StructuredDate"`, `{"year":2024,"month":3,"day":1,"specialValue":null}`, "2024-03-01", ""},
		{"date", debezium + `time.StructuredDate"`, `{"year":1987,"month":0,"day":0}`, "NULL", ""},
		{"date", debezium + `time.StructuredDate"`, `{"year":null,"specialValue":"NEGATIVE_INFINITY"}`, "-infinity", ""},
		{"string", debezium + `time.StructuredZonedTime"`, `{"hour":10,"minute":0,"second":1,"nanos":0,"offsetSeconds":-5400}`, "10:00:01-01:30", ""},
		{"timestamptz", debezium + `time.StructuredZonedTimestamp"`,
			`{"year":2024,"month":3,"day":1,"hour":12,"minute":0,"second":0,"nanos":5000,"offsetSeconds":7200}`, "2024-03-01T10:00:00.000005Z", ""},
		{"int64", `"type":"int64",` + debezium + `time.MicroDuration"`, `1500000`, "1500000", ""},
		{"string", `"type":"string",` + debezium + `time.Interval"`, `"P1Y2M3DT4H5M6.78S"`, "P1Y2M3DT4H5M6.78S", ""},
		{"float64", `"type":"string"`, `"NEGATIVE_INFINITY"`, "-Inf", ""},
		{"float64", `"type":"double"`, `"NaN"`, "NaN", ""},
		{"decimal(9,2)", `"type":"string"`, `"NAN"`, "", "NAN"},
		{"decimal(9,2)", `"type":"string"`, `"1234"`, "1234.00", ""},
		{"decimal(20,0)", debezium + `data.Bits"`, `"//////////8="`, "18446744073709551615", ""},
		{"int64", debezium + `data.Bits"`, `"//////////8="`, "", "int64"},
		{"decimal(20,0)", `"type":"int64","parameters":{"__debezium.source.column.type":"BIGINT UNSIGNED"}`, `-1`, "18446744073709551615", ""},
		{"binary", `"type":"string"`, `"0001ff"`, "AAH/", ""},
		{"binary", `"type":"string"`, `"AAH_"`, "AAH/", ""},
		{"binary", `"type":"string"`, `"deadbeef"`, "", "--binary-handling"},
		{"json", `"type":"array","items":{` + connect + `Decimal","parameters":{"scale":"2"}}`, `["BNI=", null]`, "[12.34,null]", ""},
		{"json", `"type":"array","items":{` + debezium + `data.VariableScaleDecimal"}`, `[{"scale":3,"value":"MDk="}]`, "[12.345]", ""},
		{"json", `"type":"array","items":{` + debezium + `time.Date"}`, `[1,-2147472692]`, `["1970-01-02","infinity"]`, ""},
		{"json", `"type":"array","items":{` + debezium + `time.MicroTimestamp"}`, `[1000]`, `["1970-01-01T00:00:00.001"]`, ""},
		{"json", `"type":"array","items":{` + debezium + `data.Json"}`, `["{\"a\": 1}"]`, `[{"a":1}]`, ""},
		{"json", `"type":"array","items":{"type":"string"}`, `["1"]`, `["1"]`, ""},
		{"json", `"type":"array","items":{` + connect + `Decimal"}`, `["?"]`, "", "not base64"},
		{"json", `"type":"array","items":{"type":"double"},` + debezium + `data.DoubleVector"`, `[]`, `[]`, ""},
		{"json", `"type":"struct","fields":[{"field":"d",` + debezium + `time.Date"}]`, `{"d":1,"e":1}`, `{"d":"1970-01-02","e":1}`, ""},
		{"json", `"type":"struct","fields":[{"field":"wkb","type":"bytes"}],` + debezium + `data.geometry.Geometry"`, `{"wkb":"AQE=","srid":4326}`, `{"wkb":"AQE=","srid":4326}`, ""},
		{"json", `"type":"map"`, `{"k":"v"}`, `{"k":"v"}`, ""},

		{"decimal(9,2)", "", `"+DE="`, "-19.99", ""},
		{"decimal(9,2)", "", `"-19.99"`, "-19.99", ""},
		{"decimal(9,2)", "", `"1234"`, "", "digits or base64"},
		{"date", "", `19783`, "2024-03-01", ""},
		{"timestamp", "", `1709287200500`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `1709287200500000`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `1709287200500000000`, "2024-03-01T10:00:00.5", ""},
		{"timestamp", "", `86400000000000`, "", "could count ms or us"},
		{"timestamp", "", `19783`, "", "could count days"},
		{"timestamp", "", `1709287200`, "", "could count days, s"},
		{"timestamp", "", `0`, "1970-01-01T00:00:00", ""},
		{"timestamp", "", `9223372036825200`, "infinity", ""},
		{"timestamp", "", `9223372036854775807`, "infinity", ""},
		{"timestamptz", "", `"-infinity"`, "-infinity", ""},
		{"timestamp", "", `"+294247-01-10T04:00:25.2Z"`, "infinity", ""},
		{"date", "", `-2147472692`, "infinity", ""},
		{"decimal(9,0)", "", `"1234"`, "", "--decimal-handling"},
		{"float64", "", `"BNI="`, "", "is base64.*schemas.enable"},
		{"binary", "", `"AAH/"`, "AAH/", ""},
		{"binary", "", `"AQI"`, "AQI=", ""},
		{"binary", "", `"\\x0102"`, "AQI=", ""},
		{"binary", "", `"?"`, "", "not base64"},
		{"date", "", `-2147483648`, "-infinity", ""},
		{"timestamp", "", `"-292269055-12-02T23:00:00Z"`, "-infinity", ""},
		{"binary", "", `"00ff"`, "", "--binary-handling"},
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

func TestValuesThatCouldBeReadInTwoWays(t *testing.T) {
	values := func(values ...string) (input string) {
		for _, v := range values {
			input += `{"op":"c","after":{"v":` + v + "}}\n"
		}
		return input
	}
	check(t, "v timestamp", []reading{
		{name: "the first count shows the unit", input: values("1709287200000000", "1209600000000"), rows: "+I|2024-03-01T10:00:00\n+I|1970-01-15T00:00:00"},
		{name: "a later count shows it", input: values("1209600000000", "1709287200000000"), rows: "+I|2008-05-01T00:00:00", refusal: `line 2, column "v": .*misread as ms`},
		{name: "zero shows none", input: values("0", "1709287200000000"), rows: "+I|1970-01-01T00:00:00\n+I|2024-03-01T10:00:00"},
		{name: "a time of day", columns: "v string", input: values("36000000000"), rows: "+I|36000000000", warning: `^line 1, column "v": .*schemas.enable`},
		{name: "the first value shows hex", columns: "v binary", input: values(`"00"`, `"00ff"`), rows: "+I|AA==\n+I|AP8="},
		{name: "declared hex", columns: "v binary", options: Options{BinaryHandling: BinaryHex}, input: values(`"00ff"`, `"AA=="`), rows: "+I|AP8=", refusal: `is not hex`},
		{name: "declared base64", columns: "v binary", options: Options{BinaryHandling: BinaryBase64}, input: values(`"00ff"`), rows: "+I|00ff"},
		{name: "declared digits", columns: "v decimal(9,0)", options: Options{DecimalHandling: DecimalString}, input: values(`"1234"`), rows: "+I|1234"},
		{name: "declared precise", columns: "v decimal(9,0)", options: Options{DecimalHandling: DecimalPrecise}, input: values(`"1234"`), rows: "+I|-2658824"},
	})
}
