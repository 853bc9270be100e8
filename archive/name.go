package archive

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
)

const extension = ".sluice"

type kind int

const (
	logFile kind = iota
	partFile
	manifestFile
	flushFile
)

// name is all that a listing tells about a file.
type name struct {
	kind    kind
	cluster string
	epoch   uint64
	writer  uint64 // random; of one Writer or one snapshot
	seq     uint64 // of a log file or a part, from 0
	// time is when a snapshot was taken, or a flush began the epoch. Of a log
	// file, it is the time up to which its writer had every write, or 0.
	time   crdt.Time
	latest crdt.Time // log: of the frames that its writer had in this epoch, or 0
}

func newWriterID() uint64 { return rand.Uint64() }

func (n name) String() string {
	switch n.kind {
	case logFile:
		return fmt.Sprintf("%s%010d-%016x-%016x%s", n.logFolder(), n.seq, n.time, n.latest, extension)
	case partFile:
		return fmt.Sprintf("%spart-%010d%s", n.snapshotFolder(), n.seq, extension)
	case manifestFile:
		return n.snapshotFolder() + "manifest" + extension
	}
	return fmt.Sprintf("%s/flushes/%010d-%016x-%016x%s", n.cluster, n.epoch, n.time, n.writer, extension)
}

func (n name) logFolder() string {
	return fmt.Sprintf("%s/log/%010d-%016x/", n.cluster, n.epoch, n.writer)
}

func (n name) snapshotFolder() string {
	return fmt.Sprintf("%s/snapshots/%010d-%016x-%016x/", n.cluster, n.epoch, n.time, n.writer)
}

// sibling names another file of the same snapshot.
func (n name) sibling(k kind, seq int) name {
	n.kind, n.seq = k, uint64(seq)
	return n
}

// end is the last moment that the file says anything about.
func (n name) end() crdt.Time { return max(n.time, n.latest) }

var namePattern = regexp.MustCompile(`^([^/]+)/(log|snapshots|flushes)/(\d+)-(\w+)(?:-(\w+))?(?:/(manifest|part-)?(\d*)(?:-(\w+)-(\w+))?)?\.sluice$`)

// parseName accepts exactly what String writes.
func parseName(s string) (n name, ok bool) {
	m := namePattern.FindStringSubmatch(s)
	if m == nil {
		return n, false
	}
	number := func(i, base int) uint64 {
		v, _ := strconv.ParseUint(m[i], base, 64) // a bad one fails the comparison below
		return v
	}
	n = name{kind: flushFile, cluster: m[1], epoch: number(3, 10), time: crdt.Time(number(4, 16)), writer: number(5, 16), seq: number(7, 10)}
	switch {
	case m[2] == "log":
		n.kind, n.writer, n.time, n.latest = logFile, number(4, 16), crdt.Time(number(8, 16)), crdt.Time(number(9, 16))
	case m[6] == "manifest":
		n.kind = manifestFile
	case m[2] == "snapshots":
		n.kind = partFile
	}
	return n, n.String() == s
}
