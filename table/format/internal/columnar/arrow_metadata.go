package columnar

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Fields of Arrow's FlatBuffers tables, by their offset in the table's vtable.
const (
	messageKind, messageHeader, messageMetadata        = 6, 8, 12
	schemaFields, schemaMetadata                       = 6, 8
	fieldKind, fieldType, fieldChildren, fieldMetadata = 8, 10, 14, 16
	fieldDictionary, dictionaryID                      = 12, 4
	binaryViewKind, stringViewKind                     = 23, 24
	unionCodes                                         = 6
	dictionaryData                                     = 6
	batchVariadicCounts                                = 12
	footerSchema, footerDictionaries, footerBatches    = 6, 8, 10
	footerMetadata                                     = 12
	unionKind, blockBytes, offsetBytes, maxFieldDepth  = 14, 24, 4, 64
)

// flatTable is a FlatBuffers table. Its methods panic on malformed bytes, as the library's do.
type flatTable struct{ flatbuffers.Table }

func rootFlatTable(b []byte) flatTable { return flatTableAt(b, 0) }

func flatTableAt(b []byte, offset flatbuffers.UOffsetT) flatTable {
	return flatTable{flatbuffers.Table{Bytes: b, Pos: offset + flatbuffers.GetUOffsetT(b[offset:])}}
}

func (t flatTable) child(field flatbuffers.VOffsetT) flatTable {
	offset := t.Offset(field)
	if offset == 0 {
		panic("a message lacks its header")
	}
	return flatTableAt(t.Bytes, t.Pos+flatbuffers.UOffsetT(offset))
}

// vector returns where each element of a vector starts, once it is certain that they all exist.
func (t flatTable) vector(field flatbuffers.VOffsetT, elementBytes int) []flatbuffers.UOffsetT {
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

// metadataChecker panics at a message whose lists or counts exceed its size. It counts a schema's columns of Arrow's view
// types, since a batch must say how many buffers each has.
type metadataChecker struct {
	inBatch      int
	inDictionary map[int64]int // by its id
}

func (c *metadataChecker) checkMessage(metadata []byte) {
	message := rootFlatTable(metadata)
	message.vector(messageMetadata, offsetBytes)
	switch ipc.MessageType(message.GetByteSlot(messageKind, 0)) {
	case ipc.MessageSchema:
		c.checkSchema(message.child(messageHeader))
	case ipc.MessageDictionaryBatch:
		header := message.child(messageHeader)
		checkBatch(header.child(dictionaryData), c.inDictionary[header.GetInt64Slot(dictionaryID, 0)])
	case ipc.MessageRecordBatch:
		checkBatch(message.child(messageHeader), c.inBatch)
	}
}

func checkBatch(batch flatTable, views int) {
	counts := batch.vector(batchVariadicCounts, 8)
	if counts != nil && len(counts) < views { // the library would read on past them
		panic(fmt.Sprintf("a batch counts the buffers of %d of its %d view columns", len(counts), views))
	}
	for _, at := range counts {
		if n := batch.GetUint64(at); n > uint64(len(batch.Bytes)) {
			panic(fmt.Sprintf("a column claims %d buffers", n))
		}
	}
}

func (c *metadataChecker) checkSchema(s flatTable) {
	s.vector(schemaMetadata, offsetBytes)
	left := len(s.Bytes) // fields may share children, and even contain themselves
	var check func(parent flatTable, list flatbuffers.VOffsetT, depth int) int
	check = func(parent flatTable, list flatbuffers.VOffsetT, depth int) (views int) {
		for _, at := range parent.vector(list, offsetBytes) {
			field := flatTableAt(s.Bytes, at)
			left -= 1 + len(field.vector(fieldMetadata, offsetBytes))
			if left < 0 || depth > maxFieldDepth {
				panic("its schema is nested too deeply")
			}
			within := check(field, fieldChildren, depth+1)
			switch field.GetByteSlot(fieldKind, 0) {
			case unionKind:
				field.child(fieldType).vector(unionCodes, 4)
			case binaryViewKind, stringViewKind:
				within++
			}
			if field.Offset(fieldDictionary) == 0 {
				views += within
			} else {
				encoding := field.child(fieldDictionary)
				id := encoding.GetInt64Slot(dictionaryID, 0)
				c.inDictionary[id] = max(c.inDictionary[id], within)
			}
		}
		return views
	}
	if c.inDictionary == nil {
		c.inDictionary = map[int64]int{}
	}
	c.inBatch = max(c.inBatch, check(s, schemaFields, 0))
}
