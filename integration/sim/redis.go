package sim

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/crdt/hll"
	"github.com/sluicedb/sluice/integration/internal/oracle"
)

var kinds = [...]crdt.Kind{
	oracle.NoKind: crdt.None, oracle.String: crdt.String, oracle.Hash: crdt.Hash, oracle.Members: crdt.Set, oracle.Ranked: crdt.ZSet,
	oracle.Listed: crdt.List, oracle.Entries: crdt.Stream,
}

func clockAt(t crdt.Time) oracle.Clock {
	return oracle.Clock{Milli: t.UnixMilli(), Ticks: max(uint64(t), 1)}
}

func decimal(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

// performOnObject is perform for a Redis key. source is what a Copy copies.
func performOnObject(c oracle.Command, k *crdt.Key, change *crdt.Change, source crdt.Object) (err error) {
	// Each command comes as if on a new connection, so only the node's clock says how late it is.
	first := change.Edit(crdt.KeyID{}).First
	*change = crdt.Change{Level2: change.Level2, Generation: change.Generation}
	change.Reset(first)

	o, kind, field := crdt.Open(k, crdt.Time(c.Clock.Ticks)), kinds[c.Kind], []byte(c.Path)
	switch {
	case c.Verb == oracle.Del:
		o.Delete(change)
	case c.Verb == oracle.Copy:
		o.Replace(change, source)
	case c.Verb == oracle.Set && kind == crdt.String:
		o.Set(change, []byte(c.Value), c.Deadline)
	case c.Verb == oracle.Expire && o.Kind != crdt.None:
		o.Expire(change, c.Deadline)
	case o.Kind != crdt.None && o.Kind != kind:
	case kind == crdt.List:
		performOnList(c, &o, change)
	case kind == crdt.Stream:
		performOnStream(c, o.Stream(), change)
	case c.Verb == oracle.SetBit:
		one := []byte{0}
		o.ReadPadded(one, int(c.Number/8))
		one[0] = one[0]&^(0x80>>(c.Number%8)) | (c.Value[0]-'0')<<(7-c.Number%8)
		o.WriteBits(change, int(c.Number/8), one)
	case c.Verb == oracle.PFAdd: // the oracle says whether a refusal was right
		_, _ = o.RaiseSketch(change, []hll.Register{{Index: uint16(c.Number), Rank: uint8(c.Amount)}})
	case c.Verb == oracle.ExpireField:
		if o.Has(field) {
			o.ExpireField(change, field, c.Deadline)
		}
	case c.Verb == oracle.Append:
		o.WriteAt(change, o.TextLen(), []byte(c.Value))
	case c.Verb == oracle.SetRange:
		o.WriteAt(change, int(c.Number), []byte(c.Value))
	case c.Verb == oracle.Rm:
		o.Remove(change, field)
	case c.Verb == oracle.Inc:
		err = increment(&o, change, kind, field, c.Amount)
	case kind == crdt.Hash:
		o.SetFieldUntil(change, field, []byte(c.Value), c.Deadline)
	case kind == crdt.Set:
		o.AddMember(change, field)
	case kind == crdt.ZSet:
		var score float64
		score, err = strconv.ParseFloat(c.Value, 64)
		o.SetScore(change, field, score)
	}
	return err
}

// increment leaves it to the oracle to say whether a refusal was right.
func increment(o *crdt.Object, change *crdt.Change, kind crdt.Kind, field []byte, amount float64) (err error) {
	whole := amount == math.Trunc(amount)
	switch {
	case kind == crdt.ZSet:
		if old, _ := o.Score(field); !whole || old == math.Trunc(old) { // the oracle counts all kinds alike
			o.RaiseScore(change, field, old+amount)
		}
	case whole:
		_, err = o.IncrBy(change, kind, field, int64(amount))
	default:
		f, _ := crdt.ParseLongDouble([]byte(decimal(amount)))
		_, err = o.IncrByFloat(change, kind, field, f)
	}
	if errors.Is(err, crdt.ErrNotInteger) || errors.Is(err, crdt.ErrNotFloat) {
		return nil
	}
	return err
}

// objectValue reads a Redis key, expired or not, in each way that a command can. A
// reply that is at odds with the others becomes an item that the oracle never has.
func objectValue(k *crdt.Key) oracle.Value {
	o := crdt.Open(k, 0)
	v := oracle.Value{Exists: k.Exists(), Kind: oracle.Kind(slices.Index(kinds[:], o.Kind)), Deadline: o.Deadline}
	expect := func(agrees bool, what string) {
		if !agrees {
			v.Items = append(v.Items, oracle.Item{Field: what + " disagrees"})
		}
	}
	if o.Kind == crdt.String {
		text := string(o.Text())
		v.Items = []oracle.Item{{Value: text}}
		expect(o.TextLen() == len(text) && string(o.TextRange(len(text)/3, len(text)/2)) == text[len(text)/3:len(text)/2], "a part")
		return v
	}
	if o.Kind == crdt.List || o.Kind == crdt.Stream {
		items := sequenceItems(&o, expect)
		v.Items = append(v.Items, items...)
		slices.SortFunc(v.Items, func(a, b oracle.Item) int { return cmp.Compare(a.Field, b.Field) })
		return v
	}
	var ranked []crdt.Scored
	elements := slices.Collect(o.Elements())
	for _, e := range elements {
		item := oracle.Item{Field: string(e.Name), Value: string(e.Text)}
		item.Deadline, _ = o.FieldDeadline(e.Name)
		text, _ := o.Field(e.Name)
		score, _ := o.Score(e.Name)
		expect(o.Has(e.Name) && string(text) == item.Value && score == e.Score, "a lookup")
		if o.Kind == crdt.ZSet {
			item.Value, ranked = decimal(e.Score), append(ranked, crdt.Scored{Name: e.Name, Score: e.Score})
		}
		v.Items = append(v.Items, item)
	}
	expect(o.Len() == len(elements), "the length")
	ranking := o.Ranking()
	expect(slices.EqualFunc(ranked, slices.Collect(ranking.Range(0, ranking.Len(), false)), func(a, b crdt.Scored) bool { return a.Compare(b) == 0 }), "the ranking")
	slices.SortFunc(v.Items, func(a, b oracle.Item) int { return cmp.Compare(a.Field, b.Field) })
	return v
}

// showsLiveFields reports whether a hash shows just the fields that the oracle says have not expired.
func showsLiveFields(o *crdt.Object, want []oracle.Item) bool {
	isLive := func(e crdt.Element) bool {
		return slices.ContainsFunc(want, func(item oracle.Item) bool { return item.Field == string(e.Name) })
	}
	shown := 0
	for e := range o.Elements() {
		if !isLive(e) || !o.Has(e.Name) {
			return false
		}
		shown++
	}
	return shown == len(want) && o.Len() == shown && isLive(o.Sample(func(int) int { return 0 }))
}
