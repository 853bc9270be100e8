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
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/internal/dial"
)

const (
	// batchesUnderWay is how many may be filled or await their replies at once.
	batchesUnderWay = 4
	// maxTransaction is where a transaction is cut in two, well below what Sluice takes.
	maxTransaction = 64 << 20
)

// batch is some commands that are sent together.
type batch struct {
	bytes    []byte
	commands int
	offset   int64 // of the source's stream, which is reached once they have been answered
}

// destination pipelines commands to Sluice. It goes on sending while another goroutine checks the replies.
// The zero destination drops them, as a dry run needs.
type destination struct {
	batch         // that is being filled
	db            int
	inTransaction bool
	queued        int // the bytes of that transaction

	client     *redis.Client
	conn       net.Conn
	sent       chan batch
	free       chan []byte
	unanswered sync.WaitGroup // batches
	failure    atomic.Pointer[error]
	applied    atomic.Int64 // the offset of the last batch that has been answered
}

func (im *Import) openDestination(ctx context.Context) (*destination, error) {
	client := im.To(0)
	conn, err := takeOver(ctx, client)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	d := &destination{client: client, conn: dial.Watchful(conn, im.Timeout), sent: make(chan batch, batchesUnderWay), free: make(chan []byte, batchesUnderWay)}
	for range batchesUnderWay - 1 {
		d.free <- nil
	}
	go d.checkReplies()
	return d, nil
}

func (d *destination) checkReplies() {
	replies := respReader{Reader: bufio.NewReaderSize(d.conn, bufferBytes)}
	for b := range d.sent {
		for i := 0; i < b.commands && d.err() == nil; i++ {
			if err := replies.skipReply(); err != nil {
				d.fail(b.explain(i, err))
			}
		}
		if d.err() == nil {
			d.applied.Store(b.offset)
		}
		if cap(b.bytes) > 2*bufferBytes { // it has held a long value
			b.bytes = nil
		}
		d.free <- b.bytes[:0]
		d.unanswered.Done()
	}
}

// explain adds to a refusal which command has got it.
func (b batch) explain(i int, err error) error {
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		return err
	}
	var c command
	r := respReader{Reader: bufio.NewReader(bytes.NewReader(b.bytes))}
	for range i + 1 {
		c, _ = r.command()
	}
	return refusal(fmt.Sprintf("%s (the answer to %.64q)", refused, c[:min(len(c), 2)]))
}

func (d *destination) fail(err error) {
	if d.failure.CompareAndSwap(nil, &err) {
		_ = d.conn.Close() // which ends a read or a write that is under way
	}
}

func (d *destination) err() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// start begins a command of a name and so many arguments. Those follow in bytes, and then a call of end.
func (d *destination) start(name string, arguments int) {
	d.bytes = appendWord(appendHeader(d.bytes, '*', 1+arguments), name)
}

func (d *destination) end() error {
	d.commands++
	if len(d.bytes) >= bufferBytes {
		return d.flush()
	}
	return nil
}

// do queues a command. An error may be that of an earlier one, and every later flush returns it too.
func (d *destination) do(name string, arguments ...[]byte) error {
	before := len(d.bytes)
	d.start(name, len(arguments))
	for _, word := range arguments {
		d.bytes = appendWord(d.bytes, word)
	}
	d.queued += len(d.bytes) - before + wordCost*(2+len(arguments))
	return d.end()
}

func (d *destination) use(db int) error {
	if db == d.db {
		return nil
	}
	d.db = db
	return d.do("SELECT", decimal(int64(db)))
}

// begin opens a transaction.
func (d *destination) begin() error {
	d.inTransaction, d.queued = true, 0
	return d.do("MULTI")
}

func (d *destination) commit() error {
	d.inTransaction = false
	return d.do("EXEC")
}

// abandon drops the transaction, if one is open.
func (d *destination) abandon() error {
	if !d.inTransaction {
		return nil
	}
	d.inTransaction, d.db = false, -1 // it may have held a SELECT
	return d.do("DISCARD")
}

// outsideTransaction cuts the transaction in two, if one is open, and runs something in between.
func (d *destination) outsideTransaction(run func() error) error {
	if !d.inTransaction {
		return run()
	}
	if err := d.commit(); err != nil {
		return err
	}
	return cmp.Or(run(), d.begin())
}

// flush sends what is queued. It waits only if Sluice is several batches behind.
func (d *destination) flush() error {
	if d.conn == nil {
		d.bytes, d.commands = d.bytes[:0], 0
		return nil
	}
	d.unanswered.Add(1)
	d.sent <- d.batch
	if _, err := d.conn.Write(d.bytes); err != nil {
		d.fail(err)
	}
	d.bytes, d.commands = <-d.free, 0
	return d.err()
}

// drain returns once every command has been answered.
func (d *destination) drain() error {
	_ = d.flush() // its error is the one that is returned
	d.unanswered.Wait()
	return d.err()
}

func (d *destination) close() error {
	err := d.drain()
	close(d.sent)
	_ = d.client.Close() // after a failure the connection is closed already
	return err
}

func decimal(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
