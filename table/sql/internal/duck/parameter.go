//go:build cgo

package duck

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
	"unicode/utf8"

	api "github.com/duckdb/duckdb-go-bindings"
)

// Normalize returns a parameter as nil, a bool, an int64, a *big.Int, a float64, a string, a []byte, a time.Time of
// whole microseconds, a time.Duration, a []any of one type, or a composite.
func Normalize(param any) (any, error) {
	value, err := normalize(param, 0)
	if err == nil {
		err = new(shape).add(value)
	}
	return value, err
}

func scalar(param any) (any, error) {
	switch x := param.(type) {
	case time.Duration:
		return x, nil
	case json.RawMessage:
		param = string(x)
	case uint64:
		if x > math.MaxInt64 {
			return new(big.Int).SetUint64(x), nil
		}
	case *big.Int:
		if x != nil && x.BitLen() < 128 {
			return x, nil
		}
	}
	if err := checkPointers(param); err != nil {
		return nil, err
	}
	value, err := driver.DefaultParameterConverter.ConvertValue(param)
	if marshaler, ok := param.(encoding.TextMarshaler); ok && err != nil {
		var text []byte
		text, err = marshaler.MarshalText()
		value = string(text)
	}
	switch x := value.(type) {
	case string:
		if !utf8.ValidString(x) {
			return nil, errors.New("the string is not UTF-8; pass other bytes as a []byte")
		}
	case []byte:
		if x == nil {
			return nil, nil
		}
	case time.Time:
		if !time.UnixMicro(x.UnixMicro()).Equal(x.Truncate(time.Microsecond)) {
			return nil, fmt.Errorf("the year %d is out of range", x.Year())
		}
		return time.UnixMicro(x.UnixMicro()).UTC(), nil
	}
	return value, err
}

// checkPointers refuses a chain of pointers that database/sql, which follows it by recursion, may find no end of.
func checkPointers(param any) error {
	const mostSteps = 32 // a pointer to an interface takes two
	r := reflect.ValueOf(param)
	for steps := 0; r.Kind() == reflect.Pointer || r.Kind() == reflect.Interface; steps++ {
		if steps == mostSteps {
			return fmt.Errorf("a %T refers to itself, or leads through too many pointers", param)
		}
		r = r.Elem()
	}
	return nil
}

// valueOf returns a normalized parameter as a value that the caller destroys.
func valueOf(param any) api.Value {
	switch x := param.(type) {
	case bool:
		return api.CreateBool(x)
	case int64:
		return api.CreateInt64(x)
	case *big.Int:
		low := new(big.Int).And(x, new(big.Int).SetUint64(math.MaxUint64))
		return api.CreateHugeInt(api.NewHugeInt(low.Uint64(), new(big.Int).Rsh(x, 64).Int64()))
	case float64:
		return api.CreateDouble(x)
	case string:
		return api.CreateVarcharLength(x, api.IdxT(len(x)))
	case []byte:
		return api.CreateBlob(x)
	case time.Time:
		return api.CreateTimestampTZ(api.NewTimestamp(x.UnixMicro()))
	case time.Duration:
		return api.CreateInterval(api.NewInterval(0, 0, x.Microseconds()))
	case []any, composite:
		var s shape
		_ = s.add(x) // Normalize has checked it
		return s.valueOf(x)
	}
	return api.CreateNullValue()
}

// argumentOf returns a table function's argument as a Go value, and destroys it.
func argumentOf(v api.Value) (any, error) {
	defer api.DestroyValue(&v)
	if v.Ptr == nil || api.IsNullValue(v) {
		return nil, nil
	}
	switch api.GetTypeId(api.GetValueType(v)) {
	case api.TypeTinyInt, api.TypeSmallInt, api.TypeInteger, api.TypeBigInt, api.TypeUTinyInt, api.TypeUSmallInt, api.TypeUInteger:
		return api.GetInt64(v), nil
	case api.TypeVarchar:
		return api.GetVarchar(v), nil
	case api.TypeTimestampTZ:
		t := api.GetTimestampTZ(v)
		return time.UnixMicro(api.TimestampMembers(&t)).UTC(), nil
	case api.TypeDate, api.TypeTimestamp, api.TypeTimestampS, api.TypeTimestampMS, api.TypeTimestampNS:
		t := api.GetTimestamp(v)
		return time.UnixMicro(api.TimestampMembers(&t)).UTC(), nil
	}
	return nil, fmt.Errorf("%.40s is not a BIGINT, a string or a time", api.GetVarchar(v))
}
