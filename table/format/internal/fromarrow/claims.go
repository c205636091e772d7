package fromarrow

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Fields of Arrow's FlatBuffers tables, by their offset in the table's vtable.
const (
	messageKind, messageHeader, messageMetadata           = 6, 8, 12
	schemaFields, schemaMetadata                          = 6, 8
	fieldKind, fieldType, fieldChildren, fieldMetadata    = 8, 10, 14, 16
	unionCodes                                            = 6
	dictionaryData                                        = 6
	batchVariadicCounts                                   = 12
	footerSchema, footerDictionaries, footerBatches       = 6, 8, 10
	footerMetadata                                        = 12
	unionKind, blockBytes, offsetBytes, deepestFieldLevel = 14, 24, 4, 64
)

// table is a FlatBuffers table. Its methods panic on malformed bytes, as the library's do.
type table struct{ flatbuffers.Table }

func rootTable(b []byte) table { return tableAt(b, 0) }

func tableAt(b []byte, offset flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: b, Pos: offset + flatbuffers.GetUOffsetT(b[offset:])}}
}

func (t table) child(field flatbuffers.VOffsetT) table {
	offset := t.Offset(field)
	if offset == 0 {
		panic("a message lacks its header")
	}
	return tableAt(t.Bytes, t.Pos+flatbuffers.UOffsetT(offset))
}

// vector returns where each element of a vector starts, once it is certain that they all exist.
func (t table) vector(field flatbuffers.VOffsetT, elementBytes int) []flatbuffers.UOffsetT {
	offset := flatbuffers.UOffsetT(t.Offset(field))
	if offset == 0 {
		return nil
	}
	start, n := int(t.Vector(offset)), t.VectorLen(offset)
	if start+n*elementBytes > len(t.Bytes) {
		panic(fmt.Sprintf("a message of %d bytes claims a list of %d entries", len(t.Bytes), n))
	}
	elements := make([]flatbuffers.UOffsetT, n)
	for i := range elements {
		elements[i] = flatbuffers.UOffsetT(start + i*elementBytes)
	}
	return elements
}

func checkMessage(metadata []byte) {
	message := rootTable(metadata)
	message.vector(messageMetadata, offsetBytes)
	switch ipc.MessageType(message.GetByteSlot(messageKind, 0)) {
	case ipc.MessageSchema:
		checkSchema(message.child(messageHeader))
	case ipc.MessageDictionaryBatch:
		checkBatch(message.child(messageHeader).child(dictionaryData))
	case ipc.MessageRecordBatch:
		checkBatch(message.child(messageHeader))
	}
}

func checkBatch(batch table) {
	for _, at := range batch.vector(batchVariadicCounts, 8) {
		if n := batch.GetUint64(at); n > uint64(len(batch.Bytes)) {
			panic(fmt.Sprintf("a column claims %d buffers", n))
		}
	}
}

func checkSchema(s table) {
	s.vector(schemaMetadata, offsetBytes)
	left := len(s.Bytes) // fields may share children, and even contain themselves
	var check func(parent table, list flatbuffers.VOffsetT, depth int)
	check = func(parent table, list flatbuffers.VOffsetT, depth int) {
		for _, at := range parent.vector(list, offsetBytes) {
			field := tableAt(s.Bytes, at)
			if left -= 1 + len(field.vector(fieldMetadata, offsetBytes)); left < 0 || depth > deepestFieldLevel {
				panic("its schema is nested too deeply")
			}
			if field.GetByteSlot(fieldKind, 0) == unionKind {
				field.child(fieldType).vector(unionCodes, 4)
			}
			check(field, fieldChildren, depth+1)
		}
	}
	check(s, schemaFields, 0)
}
