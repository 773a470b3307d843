package cli

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/takt/takt/trace/draw"
)

// savePicture writes what paint draws to a file, unless path is empty. If the
// picture is refused, a file that is already there stays as it was.
func savePicture(path string, paint func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var picture bytes.Buffer
	if err := paint(&picture); errors.Is(err, draw.ErrTooLarge) {
		return usagef("%w", err)
	} else if err != nil {
		return err
	}
	return os.WriteFile(path, picture.Bytes(), 0o666)
}
