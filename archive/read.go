package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// Builder makes the data of one moment. It gets the calls in this order. Records are as codec.AppendBytes leaves them.
type Builder interface {
	// Begin says what the snapshot holds.
	Begin(ctx context.Context, vector crdt.Vector, clock crdt.Time) error
	AddChunks(ctx context.Context, records []byte) error
	// Step applies some more of the chunks, and is called until it is done.
	Step(ctx context.Context) (keys int64, done bool, err error)
	// AddFrames gets only frames that follow those before them.
	AddFrames(ctx context.Context, records []byte) error
}

// Writers names all whose writes may be in the moment. Its numbers can be later than the moment's.
func (p *Point) Writers() crdt.Vector { return p.chain.vector }

// Read checks each file that the moment needs, and gives it to a Builder. It returns all the writes that this then has.
func (p *Point) Read(ctx context.Context, to Builder) (crdt.Vector, error) {
	log, err := p.log(ctx)
	if err != nil {
		return nil, err
	}
	b := p.chain.base
	r := reading{Point: p, vector: b.header.Vector.Clone(), total: b.size + totalSize(b.parts) + totalSize(log)}
	err = to.Begin(ctx, b.header.Vector, b.header.Clock)
	if err == nil {
		err = r.each(ctx, append([]file{b.file}, b.parts...), func(f content) error { return to.AddChunks(ctx, f.body) })
	}
	for keys, done := int64(0), false; !done && err == nil; {
		p.catalog.report("rebuilding keys", keys, 0, false)
		keys, done, err = to.Step(ctx)
		err = cmp.Or(err, ctx.Err())
	}
	if err == nil {
		err = r.each(ctx, log, func(f content) error {
			frames, err := r.wanted(f)
			if err != nil || len(frames) == 0 {
				return err
			}
			return to.AddFrames(ctx, frames)
		})
	}
	if errors.As(err, new(fault)) {
		err = fmt.Errorf("%w. Replace it from a copy, or move it away and see what `sluice backup describe` still offers", err)
	}
	return r.vector, err
}

// reading is how far one Read has come.
type reading struct {
	*Point
	vector      crdt.Vector
	done, total int64 // bytes of files
}

func (r *reading) each(ctx context.Context, files []file, use func(content) error) error {
	for f, err := range r.catalog.fetchAll(ctx, files) {
		if err == nil {
			err = use(f)
		} else if errors.Is(err, ErrNoIdentity) && f.kind == logFile && r.vector.Covers(f.header.Vector) {
			// The end of an earlier backup to the same destination often adds nothing, and must not make a later one need its key.
			err = nil
		}
		if errors.Is(err, codec.ErrMalformed) {
			err = fault{file: f.String(), what: errContent}
		}
		if err != nil {
			return err
		}
		r.done += f.size
		r.catalog.report("reading the backup", r.done, r.total, true)
	}
	return nil
}

// wanted returns the new frames of a log file. It can leave out those after the moment, since a frame is later than all that it depends on.
func (r *reading) wanted(f content) (frames []byte, err error) {
	err = codec.EachRecord(f.body, func(encoded []byte) error {
		frame, err := crdt.PeekFrame(encoded)
		switch {
		case err != nil || frame.Time > r.at || r.vector.Has(frame.Last()):
			return err
		case frame.Epoch != r.chain.epoch || !frame.Ready(r.vector):
			return fault{file: f.String(), what: errUnrelated}
		}
		r.vector.Advance(frame.Last())
		frames = codec.AppendBytes(frames, encoded)
		return nil
	})
	return frames, err
}

const errUnrelated = damage("does not follow the files before it")

// log returns the files to read. A slow member's frames can lie in later files than
// their time suggests, so it goes on to one that had every write up to the moment.
// The last moment takes them all: a DR destination or a member that rejoins brings frames older than that.
func (p *Point) log(ctx context.Context) (log []file, err error) {
	for _, s := range p.chain.steps {
		files, err := p.catalog.needed(ctx, s)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			log = append(log, f)
			if f.time >= p.at && p.at < p.chain.latest {
				return log, nil
			}
		}
	}
	return log, nil
}
