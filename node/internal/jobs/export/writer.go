package export

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/rdb"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/redis"
)

// writer puts the keys of a snapshot into a file, as clients saw them at one time.
type writer struct {
	request admin.ExportRequest
	now     crdt.Time
	out     *rdb.Writer
	object  crdt.Object
	result  admin.Export
}

func (w *writer) key(id crdt.KeyID, k *crdt.Key) error {
	o, db := &w.object, id.Space.DB()
	switch t := id.Space.Type(); {
	case !k.Exists():
	case t == crdt.Redis:
		o.Reset(k, w.now)
		return w.redisKey(db, id.Name, o)
	case t == crdt.Library:
		o.Reset(k, w.now)
		for library := range o.Elements() {
			w.out.Library(library.Text)
			w.result.Libraries++
		}
	case w.request.SkipJylis:
		w.result.SkippedJylis++
	default:
		return engine.Failf("an RDB file cannot hold Jylis's types, such as the %s %.64q in database %d; pass --skip-jylis to leave those keys out", t, id.Name, db)
	}
	return w.out.Err()
}

func (w *writer) redisKey(db int, name []byte, o *crdt.Object) error {
	if o.Kind == crdt.None {
		return nil
	}
	if !rdb.Format(w.request.Format).HasFieldExpiry() && o.FirstFieldDeadline() != 0 {
		if !w.request.DropFieldExpiry {
			return engine.Failf("fields of the hash %.64q in database %d expire, which Redis and Valkey write differently; "+
				"pass --for %s or --for %s, or for an older server --drop-field-expiry", name, db, rdb.Redis74, rdb.Valkey9)
		}
		w.result.DroppedFieldExpiry++
	}
	w.out.Key(db, name, o.Deadline)
	redis.WriteValue(w.out, o)
	w.result.Keys++
	if err := w.out.Err(); errors.Is(err, rdb.ErrDisputed) {
		return engine.Failf("the stream %.64q in database %d: %v; pass --for %s, %s or %s", name, db, err, rdb.Redis70, rdb.Redis74, rdb.Valkey9)
	}
	return w.out.Err()
}
