package sim

import (
	"bytes"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
)

var types = map[oracle.Type]crdt.Type{
	oracle.Redis: crdt.Redis, oracle.GCount: crdt.GCount, oracle.PNCount: crdt.PNCount, oracle.TReg: crdt.TReg,
	oracle.MVReg: crdt.MVReg, oracle.TLog: crdt.TLog, oracle.UJSON: crdt.UJSON,
}

func keyID(key oracle.Key) crdt.KeyID {
	return crdt.KeyID{Space: crdt.NewSpace(key.DB, types[key.Type]), Name: []byte(key.Name)}
}

func removes(v oracle.Verb) bool {
	return v != oracle.Inc && v != oracle.Dec && v != oracle.Set && v != oracle.Ins && v != oracle.Append && v != oracle.SetRange && v != oracle.Copy && v != oracle.Expire && v != oracle.Deliver &&
		v != oracle.SetBit && v != oracle.PFAdd && v != oracle.ExpireField
}

// perform turns one of the oracle's commands into a call of crdt.
func perform(t oracle.Type, c oracle.Command, k *crdt.Key, change *crdt.Change) error {
	stamped := crdt.Stamped{Value: []byte(c.Value), Time: c.Number}
	switch {
	case c.Verb == oracle.Del:
		crdt.Delete(k, change, types[t])
	case t == oracle.UJSON:
		return performOnDocument(c, k, change)
	case t == oracle.GCount:
		crdt.GCountInc(k, change, c.Number)
	case c.Verb == oracle.Inc:
		return crdt.PNCountInc(k, change, int64(c.Number))
	case c.Verb == oracle.Dec:
		return crdt.PNCountDec(k, change, int64(c.Number))
	case t == oracle.TReg:
		crdt.TRegSet(k, change, stamped)
	case t == oracle.MVReg:
		crdt.MVRegSet(k, change, stamped.Value)
	case c.Verb == oracle.Ins:
		crdt.TLogInsert(k, change, stamped)
	case c.Verb == oracle.Trim:
		crdt.TLogTrim(k, change, c.Number)
	case c.Verb == oracle.TrimAt:
		crdt.TLogTrimAt(k, change, c.Number)
	case c.Verb == oracle.Clr:
		crdt.TLogClear(k, change)
	}
	return nil
}

func performOnDocument(c oracle.Command, k *crdt.Key, change *crdt.Change) error {
	path, err := crdt.ParsePath(bytes.Split([]byte(c.Path), nil))
	if err != nil {
		return err
	}
	switch c.Verb {
	case oracle.Clr:
		crdt.UJSONClear(k, change, path)
		return nil
	case oracle.Set:
		document, err := crdt.ParseDocument(path, documentText(c.Leaves))
		if err == nil {
			crdt.UJSONSet(k, change, document)
		}
		return err
	}
	primitive, err := crdt.ParsePrimitive(path, []byte(c.Value))
	if err == nil && c.Verb == oracle.Ins {
		crdt.UJSONInsert(k, change, primitive)
	} else if err == nil {
		crdt.UJSONRemove(k, change, primitive)
	}
	return err
}

// documentText writes each leaf as one element of an array, in which objects merge.
func documentText(leaves []oracle.Leaf) []byte {
	var elements []string
	for _, leaf := range leaves {
		var opening string
		for _, name := range leaf.Path {
			opening += `{"` + string(name) + `":`
		}
		elements = append(elements, opening+leaf.JSON+strings.Repeat("}", len(leaf.Path)))
	}
	return []byte("[" + strings.Join(elements, ",") + "]")
}

// valueOf turns crdt's replies into the oracle's form.
func valueOf(t oracle.Type, k *crdt.Key) oracle.Value {
	v := oracle.Value{Exists: k.Exists()}
	add := func(s crdt.Stamped) { v.Items = append(v.Items, oracle.Item{Value: string(s.Value), Time: s.Time}) }
	switch t {
	case oracle.Redis:
		return objectValue(k)
	case oracle.GCount:
		v.Number = crdt.GCountGet(k)
	case oracle.PNCount:
		v.Number = uint64(crdt.PNCountGet(k))
	case oracle.TReg:
		add(crdt.TRegGet(k))
	case oracle.MVReg:
		for _, value := range crdt.MVRegGet(k) {
			add(crdt.Stamped{Value: value})
		}
	case oracle.TLog:
		v.Number = crdt.TLogCutoff(k)
		for pair := range crdt.TLogGet(k, crdt.TLogSize(k)) {
			add(pair)
		}
	case oracle.UJSON:
		add(crdt.Stamped{Value: crdt.UJSONGet(nil, k, crdt.Path{})})
	}
	return v
}
