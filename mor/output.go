package mor

import (
	"hash/crc32"

	"github.com/tarnlake/tarn/internal/disk"
)

const (
	// outputBuffer is how many bytes are gathered for one write.
	outputBuffer = 128 << 10
	// writebackBytes is how much is written before the disk is set to work on it, so that little is left to
	// wait for when the file is synced.
	writebackBytes = 512 << 10
)

// output is a file as it is written. Its first error stays, and makes later writes do nothing.
type output struct {
	file     disk.File // nil for an inline file, which stays in the buffer
	buffer   []byte
	size     int64
	sum      uint32 // of all bytes so far
	started  int64  // writeback has started for the bytes before this
	unsynced bool   // see Writer.PutOffSync
	err      error
}

func (o *output) write(data []byte) {
	o.sum = crc32.Update(o.sum, crc32.IEEETable, data)
	if o.file != nil && len(o.buffer)+len(data) > outputBuffer {
		o.flush()
	}
	o.size += int64(len(data))
	if o.file == nil || len(data) < outputBuffer/2 {
		o.buffer = append(o.buffer, data...)
		return
	}
	o.flush()
	o.put(data)
}

// section writes a section, and returns the reference to it.
func (o *output) section(data []byte) section {
	s := section{o.size, int64(len(data)), crc32.ChecksumIEEE(data)}
	o.write(data)
	return s
}

func (o *output) flush() {
	o.put(o.buffer)
	o.buffer = o.buffer[:0]
}

func (o *output) put(data []byte) {
	if o.err != nil || len(data) == 0 {
		return
	}
	if _, o.err = o.file.Write(data); o.err == nil && !o.unsynced && o.size-o.started >= writebackBytes {
		disk.StartWriteback(o.file, o.started, o.size-o.started)
		o.started = o.size
	}
}

// close makes the file's content durable.
func (o *output) close() error {
	o.flush()
	if o.err == nil && !o.unsynced {
		o.err = o.file.Sync()
	}
	if err := o.file.Close(); o.err == nil {
		o.err = err
	}
	o.file = nil
	return o.err
}
