package columnar

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/fault"
)

const continuation = 1<<32 - 1

var errCutOff = fault.Invalidf("the Arrow data is cut off; was its writer closed?")

// openArrowStream reads the schema of an IPC stream. It never reads further than the batch that is asked for.
func openArrowStream(src io.Reader) (r *arrowReader, err error) {
	defer recoverDamage(&err)
	m := &messageReader{src: src}
	bounded := &allocator{input: &m.read}
	stream, err := ipc.NewReaderFromMessageReader(m, ipc.WithAllocator(bounded), ipc.WithEnsureNativeEndian(true))
	if err != nil {
		return nil, m.explain(err)
	}
	return newArrowReader(stream.Schema(), bounded, func() (arrow.RecordBatch, error) {
		if stream.Next() {
			stream.RecordBatch().Retain()
			return stream.RecordBatch(), nil
		}
		if stream.Err() != nil {
			return nil, m.explain(stream.Err())
		}
		if _, err := io.ReadFull(src, make([]byte, 1)); err != nil {
			return nil, err
		}
		return nil, fault.Invalidf("more data follows the end of the Arrow stream; give each stream as a file of its own")
	})
}

// messageReader cuts a stream into messages, whose memory is the garbage collector's.
type messageReader struct {
	src     io.Reader
	read    int64
	checker metadataChecker
	failed  error // of src
}

func (*messageReader) Retain()  {}
func (*messageReader) Release() {}

func (m *messageReader) Message() (*ipc.Message, error) {
	word, err := m.next(4)
	if err == nil && binary.LittleEndian.Uint32(word) == continuation {
		word, err = m.next(4)
	}
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(word)
	if length == 0 {
		return nil, io.EOF
	}
	metadata, err := m.next(int64(length))
	if err != nil {
		return nil, err
	}
	m.checker.checkMessage(metadata)
	body, err := m.next(ipc.NewMessage(memory.NewBufferBytes(metadata), memory.NewBufferBytes(nil)).BodyLen())
	if err != nil {
		return nil, err
	}
	return ipc.NewMessage(memory.NewBufferBytes(metadata), memory.NewBufferBytes(body)), nil
}

// next reads n bytes, taking memory only in proportion to those that have arrived.
func (m *messageReader) next(n int64) ([]byte, error) {
	const trusted = 16 << 20
	if n < 0 {
		return nil, errors.New("a message has a negative length")
	}
	b := make([]byte, 0, min(n, trusted+m.read))
	for {
		got, err := io.ReadFull(m.src, b[len(b):min(n, int64(cap(b)))])
		b = b[:len(b)+got]
		m.read += int64(got)
		m.failed = err
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			m.failed = errCutOff
		}
		if m.failed != nil || int64(len(b)) == n {
			return b, m.failed
		}
		b = slices.Grow(b, int(min(n-int64(len(b)), 3*int64(len(b)))))
	}
}

// explain returns the source's own error if there was one, since arrow-go's hides it.
func (m *messageReader) explain(err error) error {
	if m.failed != nil {
		return m.failed
	}
	return damagedArrow(err)
}
