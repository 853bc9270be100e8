package storage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/sluicedb/sluice/internal/vfs"
)

// writeSealed makes a small file of a checksum and JSON durable.
func writeSealed[T Image | census](fsys vfs.FS, name string, content T) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return writeFile(fsys, name, append(fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(text)), text...))
}

// readSealed returns nil if the file is missing, or is not as writeSealed left it.
func readSealed[T Image | census](fsys vfs.FS, name string) (*T, error) {
	if there, err := exists(fsys, name); !there {
		return nil, err
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	stored, err := io.ReadAll(io.NewSectionReader(file, 0, 16<<20))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	sum, text, _ := bytes.Cut(stored, []byte(" "))
	var content T
	if sound := string(sum) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) && json.Unmarshal(text, &content) == nil; sound {
		return &content, nil
	}
	return nil, nil
}
