// Package archive owns the files of a backup: writing them, finding out which
// moments they can restore, checking and expiring them, and rebuilding the data
// from them. It may import storage, crdt, node/admin and the packages under internal.
//
// No file that holds data ever changes, and there is no index, so writers need no agreement. A
// reader works out from names and a few headers what follows what.
package archive

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// A file is
//
//	magic, version, length of the header, header as JSON, checksum, compressed body, checksum
//
// where each checksum covers all that comes before it. The first lets a reader
// trust the header without fetching the body. For an encrypted body, see encrypt.go.
const (
	magic        = "SLUICEBK"
	version      = 2 // the newest; a file has the level that its cluster had when it was written
	preambleSize = len(magic) + 1 + 4
	checksumSize = 8

	maxHeader = 16 << 20
	// FileTarget is the size past which a body is closed, so a body is at most one frame or chunk longer.
	FileTarget = 8 << 20
	maxBody    = 2*FileTarget + storage.MaxFrameSize
)

// ErrNewer is wrapped by the refusal of a file in a later format.
var ErrNewer = errors.New("use a newer version of sluice")

// damage is what is wrong with the bytes of a file, as opposed to a failure to fetch them.
type damage string

func (d damage) Error() string { return string(d) }

const (
	errMissing  = damage("is missing")
	errForeign  = damage("is damaged: it does not start as a backup file does")
	errShort    = damage("is damaged: it is cut short")
	errChecksum = damage("is damaged: its checksum is wrong")
	errContent  = damage("is damaged: its content does not decode")
)

// Source says who writes.
type Source struct {
	ClusterID string `json:"cluster_id"`
	Tag       string `json:"tag"`
	Run       string `json:"run"`
	// Level returns the cluster's level, which can rise under a running backup. Nil means 1.
	Level func() byte `json:"-"`
	// Recipients are the age public keys to encrypt the data to. With none, it is stored plain.
	Recipients []string `json:"-"`
}

// header describes a file. Its name, which is repeated here, tells the rest.
type header struct {
	Name string `json:"name"`
	Source
	// EncryptedTo names the recipients whose identities can read the body. It is empty if the body is plain.
	EncryptedTo []string `json:"encrypted_to,omitempty"`
	// Vector is what a snapshot holds, or what a reader has after a log file.
	Vector crdt.Vector `json:"vector,omitempty"`
	// Missing names the members whose latest writes a snapshot, a log file or a flush may lack.
	Missing []string `json:"missing,omitempty"`

	From     crdt.Vector `json:"from,omitempty"`     // log: what a reader needs before it
	Previous string      `json:"previous,omitempty"` // log, flush: the file that its writer published last
	// Start is how the epoch after a flush begins. Unless that is empty, a restore needs a snapshot of it.
	Start replication.Succession `json:"start,omitempty"`

	Clock crdt.Time `json:"clock,omitempty"` // manifest: the time of the latest write
	Parts int       `json:"parts,omitempty"` // manifest

	Lease *Lease `json:"lease,omitempty"`

	hurried bool // log: its writer's processor time matters more than its size. It is not stored
}

// encodeFile returns a file whose body is plain.
func encodeFile(h header, body []byte) []byte {
	level := byte(1)
	if h.Level != nil {
		level = h.Level()
	}
	return appendChecksum(compress(encodeHeader(h, level, len(body)/2), body, h.hurried && level >= hurriedVersion))
}

// encodeHeader returns all that comes before a file's body, with room for that many more bytes.
func encodeHeader(h header, fileVersion byte, room int) []byte {
	text, _ := json.Marshal(h) // it holds only strings and numbers
	file := append(make([]byte, 0, len(text)+room+64), magic...)
	file = binary.BigEndian.AppendUint32(append(file, fileVersion), uint32(len(text)))
	return appendChecksum(append(file, text...))
}

func appendChecksum(b []byte) []byte { return binary.BigEndian.AppendUint64(b, xxh3.Hash(b)) }

func endsInChecksum(b []byte) bool {
	end := len(b) - checksumSize
	return binary.BigEndian.Uint64(b[end:]) == xxh3.Hash(b[:end])
}

// readHeader takes no more from r than the header, and leaves those bytes in raw.
func readHeader(r io.Reader, raw *bytes.Buffer) (h header, err error) {
	if err := readMore(r, raw, preambleSize); err != nil {
		return h, err
	}
	rest, ours := bytes.CutPrefix(raw.Bytes(), []byte(magic))
	if !ours || rest[0] == 0 {
		return h, errForeign
	}
	if rest[0] > version {
		return h, fmt.Errorf("has format version %d, and this program reads version %d; %w", rest[0], version, ErrNewer)
	}
	size := int(binary.BigEndian.Uint32(rest[1:]))
	if size > maxHeader {
		return h, errChecksum
	}
	if err := readMore(r, raw, size+checksumSize); err != nil {
		return h, err
	}
	if !endsInChecksum(raw.Bytes()) {
		return h, errChecksum
	}
	if json.Unmarshal(raw.Bytes()[preambleSize:][:size], &h) != nil {
		return h, errContent
	}
	return h, nil
}

func readMore(r io.Reader, raw *bytes.Buffer, n int) error {
	_, err := io.CopyN(raw, r, int64(n))
	if errors.Is(err, io.EOF) {
		return errShort
	}
	return err
}

// readBody goes on from readHeader.
func readBody(r io.Reader, raw *bytes.Buffer) ([]byte, error) {
	stored, err := readStored(r, raw)
	if err != nil {
		return nil, err
	}
	return decompress(stored)
}

// readStored goes on from readHeader, and returns the body as the file holds it, if the checksum is right.
func readStored(r io.Reader, raw *bytes.Buffer) ([]byte, error) {
	start := raw.Len()
	if _, err := raw.ReadFrom(io.LimitReader(r, 2*maxBody)); err != nil {
		return nil, err
	}
	if raw.Len() < start+checksumSize {
		return nil, errShort
	}
	if !endsInChecksum(raw.Bytes()) {
		return nil, errChecksum
	}
	return raw.Bytes()[start : raw.Len()-checksumSize], nil
}
