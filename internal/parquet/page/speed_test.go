package page

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
)

// These compare the code of this package with the libraries that could replace it.

func BenchmarkFrames(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func(n int, from string) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = from[r.IntN(len(from))]
		}
		return string(text)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		b.Fatal(err)
	}
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		b.Fatal(err)
	}
	defer decoder.Close()
	for name, value := range map[string]func(int) string{
		"letters": func(int) string { return random(32, "abcdefghijklmnopqrstuvwxyz") },
		"hashes":  func(int) string { return random(64, "0123456789abcdef") },
		"base64": func(int) string {
			return random(24, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_")
		},
		"uuids":  func(int) string { return uuid(r) },
		"phones": func(int) string { return fmt.Sprintf("+1%010d", r.Int64N(1e10)) },
	} {
		var chunk Chunk
		new(Encoder).Encode(&chunk, texts(value), Options{Effort: Fastest})
		raw := func(p *Placed) []byte { return chunk.Data[p.Start:][:p.Size] }
		c, d := new(compressor), new(decompressor)
		c.tryHuffman(nil, raw(&chunk.Pages[0]), int(chunk.Pages[0].Bytes))
		for _, way := range []struct {
			name  string
			write func(dst []byte, p *Placed) []byte
			read  func(dst, src []byte) bool
		}{
			{"own", func(dst []byte, p *Placed) []byte { return c.appendHuffman(dst, raw(p), int(p.Bytes)) }, d.readFrame},
			{"zstd", func(dst []byte, p *Placed) []byte { return encoder.EncodeAll(raw(p), dst) }, func(dst, src []byte) bool {
				_, err := decoder.DecodeAll(src, dst[:0])
				return err == nil
			}},
		} {
			frames, out := make([][]byte, len(chunk.Pages)), make([]byte, 2*defaultBytes)
			writeAll := func() (size int) {
				for i := range frames {
					frames[i] = way.write(frames[i][:0], &chunk.Pages[i])
					size += len(frames[i])
				}
				return size
			}
			size := writeAll()
			b.Run(name+"/write/"+way.name, func(b *testing.B) {
				for b.Loop() {
					writeAll()
				}
				b.ReportMetric(float64(size)/float64(len(chunk.Data)), "stored/raw")
			})
			b.Run(name+"/read/"+way.name, func(b *testing.B) {
				for b.Loop() {
					for i, frame := range frames {
						if !way.read(out[:chunk.Pages[i].Size], frame) {
							b.Fatal("a frame does not read")
						}
					}
				}
			})
		}
	}
}

func BenchmarkDeltas(b *testing.B) {
	values, block, library := make([]int64, directRows), new([blockValues]int64), new(delta.BinaryPackedEncoding)
	for i := range values {
		values[i] = rand.Int64N(500_000)
	}
	encoded, out := appendDeltas(make([]byte, 0, 16*directRows), values, block), make([]byte, 0, 16*directRows)
	for name, work := range map[string]func(){
		"write/own":        func() { appendDeltas(out, values, block) },
		"write/parquet-go": func() { _, _ = library.EncodeInt64(out, values) },
		"read/own":         func() { decodeDeltas(values, encoded, len(values)) },
		"read/parquet-go":  func() { _, _ = library.DecodeInt64(values[:0], encoded) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
