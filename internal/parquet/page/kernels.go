package page

// The loops over integers that encoding and decoding spend their time in. Each hands a prefix of its input to
// vector instructions, where the processor has them, and finishes the rest itself. Arithmetic wraps.

type integer interface{ int32 | int64 }

// extremes returns the least and the greatest of values, which are at least one.
func extremes[T integer](values []T) (least, most T) {
	least, most, done := vectorExtremes(values)
	for _, x := range values[done:] {
		least, most = min(least, x), max(most, x)
	}
	return least, most
}

// steps sets dst[i] to values[i+1] - values[i] - less.
func steps[T integer](dst, values []T, less T) {
	values = values[:len(dst)+1]
	for i := vectorSteps(dst, values, less); i < len(dst); i++ {
		dst[i] = values[i+1] - values[i] - less
	}
}

// runningSum is the inverse of steps, in place: last is the value before the first step.
func runningSum[T integer](values []T, last, more T) {
	done := vectorRunningSum(values, last, more)
	if done > 0 {
		last = values[done-1]
	}
	for i := done; i < len(values); i++ {
		last += values[i] + more
		values[i] = last
	}
}
