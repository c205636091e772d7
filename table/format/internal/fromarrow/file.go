package fromarrow

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// FileMagic starts and ends an IPC file, which is also known as Feather.
const FileMagic = "ARROW1"

// OpenFile reads the footer of an IPC file of the given size.
func OpenFile(src io.ReaderAt, size int64) (r *Reader, err error) {
	defer contain(&err)
	whole := io.NewSectionReader(src, 0, size)
	if err := checkFile(whole); err != nil {
		return nil, err
	}
	memory := &allocator{input: &size}
	file, err := ipc.NewFileReader(whole, ipc.WithAllocator(memory), ipc.WithEnsureNativeEndian(true),
		ipc.WithMetadataSizeLimit(size), ipc.WithBodySizeLimit(size))
	if err != nil {
		return nil, damaged(err)
	}
	next := 0
	return newReader(file.Schema(), memory, func() (arrow.RecordBatch, error) {
		if next++; next > file.NumRecords() {
			return nil, io.EOF
		}
		batch, err := file.RecordBatchAt(next - 1)
		if err != nil {
			return nil, damaged(err)
		}
		return batch, nil
	})
}

// checkFile checks the claims of the footer, and of each message that it lists.
func checkFile(file *io.SectionReader) error {
	const trailerBytes = int64(4 + len(FileMagic))
	trailer, err := section(file, file.Size()-trailerBytes, trailerBytes)
	if err != nil {
		return err
	}
	if string(trailer[4:]) != FileMagic {
		return errCutOff
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	b, err := section(file, file.Size()-trailerBytes-length, length)
	if err != nil {
		return err
	}
	footer := rootTable(b)
	footer.vector(footerMetadata, offsetBytes)
	var v views
	v.checkSchema(footer.child(footerSchema))
	for _, block := range slices.Concat(footer.vector(footerDictionaries, blockBytes), footer.vector(footerBatches, blockBytes)) {
		framed, err := section(file, footer.GetInt64(block), int64(footer.GetInt32(block+8)))
		if err != nil {
			return err
		}
		if binary.LittleEndian.Uint32(framed) == continuation {
			framed = framed[4:]
		}
		v.checkMessage(framed[4:])
	}
	return nil
}

func section(file *io.SectionReader, at, n int64) ([]byte, error) {
	if at < 0 || n < 0 || n > file.Size()-at {
		return nil, errCutOff
	}
	b := make([]byte, n)
	_, err := io.ReadFull(io.NewSectionReader(file, at, n), b)
	return b, err
}
