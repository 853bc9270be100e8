package cluster

import "testing"

func FuzzAddress(f *testing.F) {
	for _, text := range []string{"db1.example.com:9720:db1", "[::1]:9720", "host:0:"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := ParseAddress(text); err == nil {
			if again, err := ParseAddress(address.String()); err != nil || again != address {
				t.Fatalf("%q is %+v, which comes back as %+v: %v", text, address, again, err)
			}
		}
	})
}
