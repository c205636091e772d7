//go:build !purego

package page

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// vectorised is how many of n values the AVX2 kernels take: a multiple of 8.
func vectorised(n int) int {
	if !cpu.X86.HasAVX2 {
		return 0
	}
	return n &^ 7
}

func start[T integer](values []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(values)) }

func vectorMinMax[T integer](values []T) (least, most T, done int) {
	var lanes [2][8]T // of the least and of the greatest
	least, most, done = values[0], values[0], vectorised(len(values))
	switch {
	case done == 0:
		return least, most, 0
	case unsafe.Sizeof(least) == 4:
		minMax32(start(lanes[0][:]), start(lanes[1][:]), start(values), done)
	default:
		minMax64(start(lanes[0][:]), start(lanes[1][:]), start(values), done)
	}
	for i := range lanes[0] {
		least, most = min(least, lanes[0][i]), max(most, lanes[1][i])
	}
	return least, most, done
}

func vectorSubtract[T integer](dst, values []T, less T) (done int) {
	switch done = vectorised(len(dst)); {
	case done == 0:
	case unsafe.Sizeof(less) == 4:
		subtract32(start(dst), start(values), done, int64(less))
	default:
		subtract64(start(dst), start(values), done, int64(less))
	}
	return done
}

func vectorRunningSum[T integer](values []T, last, more T) (done int) {
	switch done = vectorised(len(values)); {
	case done == 0:
	case unsafe.Sizeof(last) == 4:
		runningSum32(start(values), done, int64(last), int64(more))
	default:
		runningSum64(start(values), done, int64(last), int64(more))
	}
	return done
}

// In each of these, n is a positive multiple of 8.

//go:noescape
func minMax32(least, most, values unsafe.Pointer, n int)

//go:noescape
func minMax64(least, most, values unsafe.Pointer, n int)

//go:noescape
func subtract32(dst, values unsafe.Pointer, n int, less int64)

//go:noescape
func subtract64(dst, values unsafe.Pointer, n int, less int64)

//go:noescape
func runningSum32(values unsafe.Pointer, n int, last, more int64)

//go:noescape
func runningSum64(values unsafe.Pointer, n int, last, more int64)
