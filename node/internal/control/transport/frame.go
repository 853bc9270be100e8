package transport

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// AppendFrame appends body to dst behind its length.
func AppendFrame(dst, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(body))), body...)
}

// ReadFrame reads one frame and no more. Memory follows the bytes that arrive,
// not the length that was declared.
func ReadFrame(r io.Reader, limit int) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > int64(limit) {
		return nil, fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	var body bytes.Buffer
	if _, err := io.CopyN(&body, r, size); err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}

// WriteJSON writes value as one frame.
func WriteJSON[T any](w io.Writer, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(AppendFrame(nil, body))
	return err
}

// ReadJSON reads a frame written by WriteJSON.
func ReadJSON[T any](r io.Reader, limit int) (T, error) {
	var value T
	body, err := ReadFrame(r, limit)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}
