package cdc

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// specialDecimals are what decimal.handling.mode=string writes for a numeric that is not a finite number.
var specialDecimals = map[string]string{"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity"}

func (d *debezium) appendValue(dst *column.Vector, f *field, v jsonscan.Value) error {
	to, t := dst.Type, d.schema.row.fields[f.name]
	if t == nil && to.IsNested() {
		t = d.guessedParts(f, to)
	} else if t == nil {
		guessed, err := f.guess(to, v, d.decimals)
		if err != nil {
			return err
		}
		t = &guessed
	}
	isCount := t.encoding == asDate || t.encoding == asTimestamp || t.encoding == asClock
	switch {
	case v.Kind == jsonscan.String && t.encoding == asItself && to.Kind == schema.Binary:
		return f.appendBytesText(dst, content(v), d.binary)
	case v.Kind == jsonscan.String && (t.encoding == asBytes || t.encoding == asBits && to.Kind == schema.Binary):
		decoded, err := decodeBase64(v)
		if err != nil {
			return err
		}
		return f.appendBytes(dst, decoded)
	case v.Kind == jsonscan.String && to.IsFloat() && specialDecimals[string(content(v))] != "":
		return f.parser.Parse(dst, []byte(specialDecimals[string(content(v))]))
	case (to.Kind == schema.JSON || to.IsNested()) && v.Kind >= jsonscan.Object && (t.items != nil || t.fields != nil || t.values != nil):
		converted, err := t.appendJSON(f.scratch, v)
		if err != nil {
			return err
		}
		f.scratch = converted[:0]
		return f.parser.Parse(dst, converted)
	case !t.encodes(v), isCount && (to.Kind == schema.Int32 || to.Kind == schema.Int64):
		return f.appendEmbedded(dst, v)
	}
	decoded, err := t.appendDecoded(f.scratch, v)
	if err != nil {
		return err
	}
	return f.appendText(dst, decoded)
}

// encodes reports whether v is in t's encoding, so that appendDecoded gives its text. A converter may be set to write
// a decimal as a number.
func (t *connectType) encodes(v jsonscan.Value) bool {
	switch t.encoding {
	case asBits, asLocalText:
		return v.Kind == jsonscan.String
	case asDecimal:
		return v.Kind == jsonscan.String || v.Kind == jsonscan.Object
	case asUnsigned, asDate, asTimestamp, asClock:
		return v.Kind == jsonscan.Number
	case asStructured:
		return v.Kind == jsonscan.Object
	default:
		return false
	}
}

// appendDecoded appends the text of a value that t encodes.
func (t *connectType) appendDecoded(dst []byte, v jsonscan.Value) ([]byte, error) {
	switch t.encoding {
	case asBits, asDecimal:
		return t.appendNumber(dst, v)
	case asUnsigned:
		if n, err := strconv.ParseInt(string(v.Raw), 10, 64); err == nil {
			return strconv.AppendUint(dst, uint64(n), 10), nil
		}
		return append(dst, v.Raw...), nil
	case asLocalText:
		return appendLocalText(dst, content(v)), nil
	case asStructured:
		return appendStructured(dst, v), nil
	default:
		return t.appendCount(dst, v)
	}
}

// appendNumber appends the digits of a number that came as bytes, perhaps in an object with its scale.
func (t *connectType) appendNumber(dst []byte, v jsonscan.Value) ([]byte, error) {
	const longest = 64 << 10 // bytes; PostgreSQL's longest numeric needs fewer
	scale := t.scale
	if v.Kind == jsonscan.Object {
		var err error
		if scale, err = strconv.Atoi(string(content(member(v, "scale")))); err != nil {
			return nil, fmt.Errorf("the decimal %s has no scale", text.Quote(v.Raw))
		}
		v = member(v, "value")
	}
	decoded, err := decodeBase64(v)
	switch {
	case err != nil:
		return nil, err
	case len(decoded) > longest || len(decoded) == 0 && t.encoding == asDecimal:
		return nil, fmt.Errorf("%d bytes are not a number", len(decoded))
	case t.encoding == asBits:
		slices.Reverse(decoded)
		return new(big.Int).SetBytes(decoded).Append(dst, 10), nil
	default:
		return cast.AppendScaled(dst, cast.Unscaled(decoded), scale), nil
	}
}

func decodeBase64(v jsonscan.Value) ([]byte, error) {
	decoded, err := base64.StdEncoding.AppendDecode(nil, content(v))
	if err != nil || v.Kind != jsonscan.String {
		return nil, fmt.Errorf("%s is not base64, as Debezium sends bytes and decimals", text.Quote(content(v)))
	}
	return decoded, nil
}
