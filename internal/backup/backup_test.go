package backup

import (
	"bytes"
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/takt/takt/api"
)

func sample(t testing.TB) []byte {
	data, err := Encode([]*api.Record{
		{Format: 1, Number: 7, Entries: []*api.Entry{{Kind: &api.Entry_Ceiling{Ceiling: 99}}}},
		{Format: 1, Number: 8},
	})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAnyDamageIsFound(t *testing.T) {
	data := sample(t)
	if records, err := Decode(data); err != nil || len(records) != 2 || records[0].Entries[0].GetCeiling() != 99 {
		t.Fatal(records, err)
	}
	for i := range data {
		flipped := bytes.Clone(data)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{data[:i], flipped, append(bytes.Clone(data), data[:i+1]...)} {
			if _, err := Decode(damaged); err == nil {
				t.Fatalf("%q was accepted", damaged)
			}
		}
	}
	if _, err := Decode(bytes.Replace(data, []byte("format 1"), []byte("format 2"), 1)); err == nil || !strings.Contains(err.Error(), "newer takt") {
		t.Fatal(err)
	}
}

// FuzzDecode gives each input a right checksum, or it would get no further than that.
func FuzzDecode(f *testing.F) {
	data := sample(f)
	f.Add(data[:len(data)-sha256.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := sha256.Sum256(body)
		records, err := Decode(append(bytes.Clone(body), sum[:]...))
		if err != nil {
			return
		}
		again, _ := Encode(records)
		if same, err := Decode(again); err != nil || len(same) != len(records) {
			t.Fatalf("%d records came back as %d: %v", len(records), len(same), err)
		}
	})
}
