package columnar

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// arrowFileMagic starts and ends an IPC file, which is also known as Feather.
const arrowFileMagic = "ARROW1"

// openArrowFile reads the footer of an IPC file.
func openArrowFile(whole *io.SectionReader) (r *arrowReader, err error) {
	defer recoverDamage(&err)
	size := whole.Size()
	if err := checkArrowFile(whole); err != nil {
		return nil, err
	}
	memory := &allocator{input: &size}
	file, err := ipc.NewFileReader(whole, ipc.WithAllocator(memory), ipc.WithEnsureNativeEndian(true),
		ipc.WithMetadataSizeLimit(size), ipc.WithBodySizeLimit(size))
	if err != nil {
		return nil, damagedArrow(err)
	}
	next := 0
	return newArrowReader(file.Schema(), memory, func() (arrow.RecordBatch, error) {
		if next == file.NumRecords() {
			return nil, io.EOF
		}
		batch, err := file.RecordBatchAt(next)
		if err != nil {
			return nil, damagedArrow(err)
		}
		next++
		return batch, nil
	})
}

// checkArrowFile checks the metadata of the footer, and of each message that it lists.
func checkArrowFile(file *io.SectionReader) error {
	const trailerBytes = int64(4 + len(arrowFileMagic))
	trailer, err := readSection(file, file.Size()-trailerBytes, trailerBytes)
	if err != nil {
		return err
	}
	if string(trailer[4:]) != arrowFileMagic {
		return errCutOff
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	b, err := readSection(file, file.Size()-trailerBytes-length, length)
	if err != nil {
		return err
	}
	footer := rootFlatTable(b)
	footer.vector(footerMetadata, offsetBytes)
	var checker metadataChecker
	checker.checkSchema(footer.child(footerSchema))
	for _, block := range slices.Concat(footer.vector(footerDictionaries, blockBytes), footer.vector(footerBatches, blockBytes)) {
		framed, err := readSection(file, footer.GetInt64(block), int64(footer.GetInt32(block+8)))
		if err != nil {
			return err
		}
		if binary.LittleEndian.Uint32(framed) == continuation {
			framed = framed[4:]
		}
		checker.checkMessage(framed[4:])
	}
	return nil
}

func readSection(file *io.SectionReader, at, n int64) ([]byte, error) {
	if at < 0 || n < 0 || n > file.Size()-at {
		return nil, errCutOff
	}
	b := make([]byte, n)
	_, err := io.ReadFull(io.NewSectionReader(file, at, n), b)
	return b, err
}
