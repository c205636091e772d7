package infer

import "testing"

func FuzzDescribePlain(f *testing.F) {
	for _, seed := range []string{"0", "-0", "0.00", "-0.5", "007", "12.50", "2147483647", "-2147483648", "2147483648.5", "1.", ".5", "1.2.3", "-", "123456789012345"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if fast, ok := describePlain([]byte(value)); ok && fast != describe([]byte(value), false) {
			t.Errorf("%q is %+v, want %+v", value, fast, describe([]byte(value), false))
		}
	})
}
