package column

import "encoding/binary"

// UUIDOf returns the value of a UUID's 16 bytes: their big-endian number with the top bit flipped. So UUIDs sort by their
// bytes wherever a vector is compared as signed numbers, and their ordered encoding is the bytes. DuckDB holds them so too.
func UUIDOf(bytes []byte) Int128 {
	return Int128{Hi: int64(binary.BigEndian.Uint64(bytes) ^ signBit), Lo: binary.BigEndian.Uint64(bytes[8:])}
}

// AppendUUID is the inverse of UUIDOf.
func AppendUUID(dst []byte, x Int128) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, OrderedInt(x.Hi)), x.Lo)
}

// uuidsOf returns the data of a vector of the UUIDs whose bytes are given.
func uuidsOf(bytes []byte) []byte {
	v := Vector{Data: make([]byte, len(bytes))}
	for i, values := 0, Values[Int128](&v); i < len(values); i++ {
		values[i] = UUIDOf(bytes[16*i:])
	}
	return v.Data
}

// uuidBytes returns the bytes of v's UUIDs, with zeros for each NULL.
func (v *Vector) uuidBytes() []byte {
	bytes := make([]byte, len(v.Data))
	for i, x := range Values[Int128](v) {
		if !v.IsNull(i) {
			AppendUUID(bytes[16*i:16*i], x)
		}
	}
	return bytes
}
