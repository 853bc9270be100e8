package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/internal/rdb"
)

// The reasons to skip what a module has stored.
const (
	moduleType = "Sluice lacks the types of modules"
	moduleData = "Sluice cannot keep a module's own data, such as an index"
)

// readerFunc makes an io.Reader of a function.
type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// CheckFile reads a whole RDB file and writes nothing, since only its end shows that it is sound.
// It sets DBs to what the file holds, and returns what LoadFile would do.
func (im *Import) CheckFile(ctx context.Context, file *io.SectionReader) (Result, error) {
	err := im.readFile(ctx, file, new(destination), "checking the file")
	return im.result, err
}

// LoadFile copies a file that has been checked. After an error, the Result is what had been sent.
func (im *Import) LoadFile(ctx context.Context, file *io.SectionReader) (Result, error) {
	to, err := im.openDestination(ctx)
	if err != nil {
		return Result{}, err
	}
	err = im.readFile(ctx, file, to, "loading the file")
	return im.result, cmp.Or(to.close(), err)
}

func (im *Import) readFile(ctx context.Context, file *io.SectionReader, to *destination, stage string) error {
	whole, done := io.NewSectionReader(file, 0, file.Size()), int64(0)
	from := readerFunc(func(p []byte) (int, error) {
		im.Progress(stage, done, file.Size(), true)
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n, err := whole.Read(p)
		done += int64(n)
		return n, err
	})
	_, err := im.loadSnapshot(bufio.NewReaderSize(from, bufferBytes), &loader{to: to})
	if err != nil && to.err() == nil {
		return SourceError{err}
	}
	return err
}

// loadSnapshot copies what an RDB file holds, and returns the Reader that has read it.
func (im *Import) loadSnapshot(from *bufio.Reader, l *loader) (*rdb.Reader, error) {
	im.resetResult()
	im.DBs = map[int]int64{}
	now := time.Now().UnixMilli()
	r, err := rdb.NewReader(from)
	for err == nil {
		var record rdb.Record
		record, err = r.Next()
		if l.holder != nil && im.result.Keys%keysPerScan == 0 { // a file's progress is shown in bytes
			im.Progress("copying keys", im.result.Keys, 0, false)
		}
		switch {
		case errors.Is(err, io.EOF):
			return r, nil
		case err != nil:
		case record.Kind != "":
			err = im.loadKey(r, record, l, now)
		case !im.wantsAll():
		case record.ModuleData:
			im.skip(0, "", moduleData)
		default:
			im.result.Libraries++
			err = l.to.do("FUNCTION", []byte("LOAD"), []byte("REPLACE"), record.Library)
		}
	}
	return nil, err
}

func (im *Import) loadKey(r *rdb.Reader, key rdb.Record, l *loader, now int64) error {
	switch {
	case !im.wantsDB(key.DB) || im.Match != "" && !glob.Match([]byte(im.Match), key.Name):
	case key.Deadline != 0 && key.Deadline < now && l.holder == nil: // a source that is followed may yet have prolonged it
		im.result.Expired++
	case key.DB >= crdt.Databases:
		im.skip(key.DB, string(key.Name), farDatabase)
	case key.Kind == rdb.Module:
		im.skip(key.DB, string(key.Name), moduleType)
	default:
		err := cmp.Or(l.to.use(key.DB), l.load(key.Name, key.Kind, key.Deadline, r.Value))
		if errors.Is(err, rdb.ErrTooLarge) {
			im.skip(key.DB, string(key.Name), err.Error())
			return nil
		} else if err != nil {
			return err
		}
		im.DBs[key.DB]++
		im.count(string(key.Kind), key.Deadline != 0)
	}
	return nil
}
