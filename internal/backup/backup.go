// Package backup is the format of a backup file: a line that gives its version, the
// journal's records, each after its length, and the SHA-256 of all that.
package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/google/renameio/v2/maybe"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/takt/takt/api"
)

// Format is the version that this code writes, and the highest that it reads.
const Format = 1

const header = "takt backup, format %d\n"

// Encode returns the contents of a backup file.
func Encode(records []*api.Record) ([]byte, error) {
	data := fmt.Appendf(nil, header, Format)
	for _, record := range records {
		encoded, err := record.MarshalVT()
		if err != nil {
			return nil, err
		}
		data = protowire.AppendBytes(data, encoded)
	}
	sum := sha256.Sum256(data)
	return append(data, sum[:]...), nil
}

// Digest is equal for equal backups.
func Digest(records []*api.Record) (string, error) {
	data, err := Encode(records)
	return fmt.Sprintf("%x", data[max(len(data)-sha256.Size, 0):]), err
}

var errDamaged = errors.New("it is truncated or corrupt: its checksum does not match")

// Decode checks the contents of a backup file, and returns its records.
func Decode(data []byte) (records []*api.Record, _ error) {
	var format int
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	if _, err := fmt.Sscanf(string(line[:min(len(line), 100)])+"\n", header, &format); err != nil {
		return nil, errors.New("it is not a takt backup")
	}
	if format > Format {
		return nil, fmt.Errorf("it has format %d, and this takt reads up to format %d: run a newer takt", format, Format)
	}
	end := len(data) - sha256.Size
	if len(rest) < sha256.Size || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, errDamaged
	}
	for rest = rest[:len(rest)-sha256.Size]; len(rest) > 0; {
		encoded, n := protowire.ConsumeBytes(rest)
		record := &api.Record{}
		if n < 0 || record.UnmarshalVT(encoded) != nil || len(records) > 0 && record.Number != records[len(records)-1].Number+1 {
			return nil, fmt.Errorf("its record %d is malformed", len(records)+1)
		}
		records, rest = append(records, record), rest[n:]
	}
	if len(records) == 0 {
		return nil, errors.New("it has no records")
	}
	return records, nil
}

// Save writes a file that only its owner can read. The path has either all of it, or
// what it had before.
func Save(path string, records []*api.Record) error {
	data, err := Encode(records)
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o600)
}

// Load reads a file that Save wrote.
func Load(path string) ([]*api.Record, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	records, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return records, nil
}
