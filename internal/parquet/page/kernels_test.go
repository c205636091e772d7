package page

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// Every length up to a few vectors, so that each kernel meets every remainder. The expected values come from plain
// loops, which are what runs without vector instructions (go test -tags purego).

func TestIntegerKernelsMatchPlainLoops(t *testing.T) {
	t.Run("int32", integerKernels[int32])
	t.Run("int64", integerKernels[int64])
}

func integerKernels[T integer](t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	random := func() T { return T(r.Uint64()) >> r.IntN(8) }
	for n := 1; n < 200; n++ {
		values, less := make([]T, n), random()
		for i := range values {
			values[i] = random()
		}
		if least, most := minMax(values); least != slices.Min(values) || most != slices.Max(values) {
			t.Fatalf("the extremes of %v are not %d and %d", values, least, most)
		}
		const guard = 7
		got, want := append(make([]T, n-1), guard), append(make([]T, n-1), guard)
		for i := range n - 1 {
			want[i] = values[i+1] - values[i] - less
		}
		subtractNeighbours(got[:n-1], values, less)
		if !slices.Equal(got, want) {
			t.Fatalf("steps of %v: got %v, want %v", values, got, want)
		}
		runningSum(got[:n-1], values[0], less)
		if !slices.Equal(got, append(values[1:], guard)) {
			t.Fatalf("running sum: got %v, want %v", got, values[1:])
		}
	}
}

func randomText(r *rand.Rand, width, n int) []byte {
	symbols, text := r.Perm(128)[:1<<width], make([]byte, n)
	for i := range text {
		text[i] = byte(symbols[r.IntN(len(symbols))])
	}
	return text
}

// packBitByBit is the definition of a stream.
func packBitByBit(f *fixedCode, text []byte) []byte {
	stream, at := make([]byte, f.streamSize(text)), 0
	for _, b := range slices.Backward(text) {
		for bit := range f.width {
			stream[at/8] |= f.codes[b] >> bit & 1 << (at % 8)
			at++
		}
	}
	stream[at/8] |= 1 << (at % 8)
	return stream
}

func TestFixedCodeKernelsMatchPlainLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for width := 1; width <= widestCode; width++ {
		for n := 1; n < 300; n++ {
			var writer, reader fixedCode
			text := randomText(r, width, n)
			if !writer.fit(text) {
				t.Fatalf("no fixed code fits %q", text)
			}
			want := packBitByBit(&writer, text)
			got := make([]byte, len(want)+Padding)
			if !writer.pack(got, text) || !bytes.Equal(got[:len(want)], want) {
				t.Fatalf("%q packs to %x, want %x", text, got, want)
			}
			if _, ok := reader.read(writer.table); !ok {
				t.Fatalf("the table %x is refused", writer.table)
			}
			back := make([]byte, n)
			reader.unpack(back, want)
			if !bytes.Equal(back, text) {
				t.Fatalf("%q unpacks to %q", text, back)
			}
			for _, uncoded := range []int{bytes.IndexByte(writer.codes[:], noCode), 128 + r.IntN(128)} {
				spoilt := slices.Clone(text)
				spoilt[r.IntN(n)] = byte(uncoded)
				if writer.pack(got, spoilt) {
					t.Fatalf("the uncoded byte %d in %q went unnoticed", uncoded, spoilt)
				}
			}
		}
	}
}

func TestFramesOfLiteralsAreZstandard(t *testing.T) {
	outside, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer outside.Close()
	r := rand.New(rand.NewPCG(3, 3))
	for width := 1; width <= widestCode+1; width++ {
		for _, n := range []int{1, 100, 1001, frameBlock, 2*frameBlock + 3} {
			const lengths = 9
			src := append(make([]byte, lengths), randomText(r, width, n)...)
			frame := new(compressor).tryHuffman(nil, src, n)
			if got, err := outside.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, src) {
				t.Fatalf("%d symbols of %d bits: zstd reads something else (%v)", n, width, err)
			}
			if got := make([]byte, len(src)); !new(decompressor).readFrame(got, frame) || !bytes.Equal(got, src) {
				t.Fatalf("%d symbols of %d bits do not read back", n, width)
			}
		}
	}
}
