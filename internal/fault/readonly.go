package fault

import "strings"

// ReadOnly is the refusal of a change to a lake, which is named by its folder or, for a replica, by its remote's URL.
func ReadOnly(lake string) error {
	if strings.Contains(lake, "://") {
		return Invalidf("the lake at %s is a replica, which can only be read; change the lake that ships there, or make one from it with `tarn recover`", lake)
	}
	return Invalidf("the lake in %s is open read-only", lake)
}
