//go:build !amd64 || purego

package page

func vectorMinMax[T integer](values []T) (least, most T, done int) { return values[0], values[0], 0 }

func vectorSubtract[T integer](_, _ []T, _ T) (done int) { return 0 }

func vectorRunningSum[T integer](_ []T, _, _ T) (done int) { return 0 }

func vectorPack(*fixedCode, []byte, []byte) (done int, ok bool) { return 0, true }

func vectorUnpack(*fixedCode, []byte, []byte) (done int) { return 0 }
