package plural

import "testing"

func TestOf(t *testing.T) {
	for _, c := range [][2]string{
		{Of(0, "call"), "0 calls"}, {Of(1, "call"), "1 call"}, {Of("1", "key"), "1 key"}, {Of("1,000", "key"), "1,000 keys"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
