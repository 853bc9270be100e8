package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/internal/dial"
)

// leastSilence is how long a link may be silent whatever the timeout. An idle source pings every ten seconds.
const leastSilence = 30 * time.Second

// link is one connection on which a source takes the importer for a replica.
type link struct {
	respReader
	client  *redis.Client
	conn    net.Conn
	broken  error // why a read has failed
	writing sync.Mutex
}

// position is a place in a source's stream of writes.
type position struct {
	history string // the source's replication id
	offset  int64
}

// dialLink has beforeRead called whenever the link may have to wait for the source.
func (im *Import) dialLink(ctx context.Context, beforeRead func() error) (*link, error) {
	client := im.From(0)
	conn, err := takeOver(ctx, client)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	l := &link{client: client, conn: dial.Watchful(conn, max(im.Timeout, leastSilence))}
	l.Reader = bufio.NewReaderSize(readerFunc(func(p []byte) (n int, err error) {
		if err := beforeRead(); err != nil {
			return 0, err
		}
		n, l.broken = l.conn.Read(p)
		return n, l.broken
	}), bufferBytes)
	return l, nil
}

// close ends a read that is under way first, since the client would wait for that.
func (l *link) close() { _, _ = l.conn.Close(), l.client.Close() }

// write leaves it to the next read to notice a broken connection.
func (l *link) write(b []byte) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if _, err := l.conn.Write(b); err != nil {
		l.close()
	}
}

// ack tells the source how far Sluice has applied its writes.
func (l *link) ack(offset int64) {
	l.write(commandOf("REPLCONF", "ACK", strconv.FormatInt(offset, 10)).encode())
}

// reply reads a line, past the empty ones with which a source shows that it is at work.
func (l *link) reply() (string, error) {
	for {
		line, err := l.line()
		switch {
		case err != nil:
			return "", err
		case bytes.HasPrefix(line, []byte("-")):
			return "", refusal(line[1:])
		case len(line) > 0:
			return string(line), nil
		}
	}
}

// ask requests the writes after a position, of which the zero one is none. If the source
// does not have them it returns full, and the position of the snapshot that will come first.
func (l *link) ask(after position) (at position, full bool, err error) {
	// Valkey 9 sends the expiry of fields only to a replica that claims its version. Redis refuses that option.
	for _, option := range [][]string{{"REPLCONF", "capa", "eof", "capa", "psync2"}, {"REPLCONF", "version", "9.1.0"}} {
		l.write(commandOf(option...).encode())
		if _, err := l.reply(); err != nil && !redis.HasErrorPrefix(err, "Unrecognized") {
			return at, false, err
		}
	}
	if after.history == "" {
		l.write(commandOf("PSYNC", "?", "-1").encode())
	} else {
		l.write(commandOf("PSYNC", after.history, strconv.FormatInt(after.offset+1, 10)).encode())
	}
	reply, err := l.reply()
	if err != nil {
		return at, false, err
	}
	if history, continues := strings.CutPrefix(reply, "+CONTINUE"); continues && after.history != "" {
		return position{cmp.Or(strings.TrimSpace(history), after.history), after.offset}, false, nil
	}
	if _, err := fmt.Sscanf(reply, "+FULLRESYNC %s %d", &at.history, &at.offset); err != nil {
		return at, false, errProtocol
	}
	return at, true, nil
}

// snapshot has read take the RDB file, which returns its size. A source that has written the file to its
// disk gives the size first, and one that has not follows the file with a mark that it names first.
func (l *link) snapshot(read func(*bufio.Reader) (size int64, err error)) error {
	header, err := l.reply()
	if err != nil {
		return err
	}
	size, err := read(l.Reader)
	if err != nil {
		return err
	}
	mark, diskless := strings.CutPrefix(header, "$EOF:")
	if !diskless {
		if header != fmt.Sprintf("$%d", size) {
			return errProtocol
		}
		return nil
	}
	end, err := l.Peek(len(mark))
	if err != nil || string(end) != mark {
		return cmp.Or(err, errProtocol)
	}
	return l.skip(len(mark))
}
