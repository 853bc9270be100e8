package redis

import (
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// JylisGroups returns the commands of the types that come from Jylis.
func JylisGroups() []engine.Group {
	return []engine.Group{
		typeGroup(crdt.GCount, "A counter that only grows.", []engine.Row{
			{Name: "INC", Form: "key n", Keys: engine.OneKey, Traits: adds, Run: gcountInc,
				Summary: "Adds n, which may not be negative."},
			{Name: "GET", Form: "key", Keys: engine.OneKey, Traits: reads, Run: gcountGet,
				Summary: "Returns the sum of all increments, which stops at 2^64-1; 0 if unset."},
		}),
		typeGroup(crdt.PNCount, "A signed 64-bit counter.", []engine.Row{
			{Name: "INC", Form: "key n", Keys: engine.OneKey, Traits: adds, Run: pncountStep(crdt.PNCountInc),
				Summary: "Adds n, which may be negative. An overflow is an error."},
			{Name: "DEC", Form: "key n", Keys: engine.OneKey, Traits: adds, Run: pncountStep(crdt.PNCountDec),
				Summary: "Subtracts n, which may be negative. An overflow is an error."},
			{Name: "GET", Form: "key", Keys: engine.OneKey, Traits: reads, Run: pncountGet,
				Summary: "Returns the sum; 0 if unset. If concurrent steps overflow together, it stops at the limit."},
		}),
		typeGroup(crdt.TReg, "A register in which the highest timestamp wins.", []engine.Row{
			{Name: "SET", Form: "key value ts", Keys: engine.OneKey, Traits: adds, Run: storeStamped(crdt.TReg, crdt.TRegSet),
				Summary: "Stores the value, unless the register has a higher ts. A tie goes to the bytewise greater value."},
			{Name: "GET", Form: "key", Keys: engine.OneKey, Traits: reads, Run: tregGet,
				Summary: "Returns the value and its ts; an empty string and 0 if unset."},
		}),
		typeGroup(crdt.MVReg, "A register that keeps all concurrent values.", []engine.Row{
			{Name: "SET", Form: "key value", Keys: engine.OneKey, Traits: adds, Run: mvregSet,
				Summary: "Replaces the values that this node has seen."},
			{Name: "GET", Form: "key", Keys: engine.OneKey, Traits: reads, Run: mvregGet,
				Summary: "Returns the distinct values, in byte order."},
		}),
		typeGroup(crdt.TLog, "A log of timestamped values, with a cutoff that never falls.", []engine.Row{
			{Name: "INS", Form: "key value ts", Keys: engine.OneKey, Traits: adds, Run: storeStamped(crdt.TLog, crdt.TLogInsert),
				Summary: "Adds the pair, unless it is there already or ts is below the cutoff."},
			{Name: "GET", Form: "key [count]", Keys: engine.OneKey, Traits: reads, Run: tlogGet,
				Summary: "Returns pairs of value and ts, newest first; in a tie, the greater value first."},
			{Name: "SIZE", Form: "key", Keys: engine.OneKey, Traits: reads, Run: tlogSize,
				Summary: "Returns the number of pairs."},
			{Name: "CUTOFF", Form: "key", Keys: engine.OneKey, Traits: reads, Run: tlogCutoff,
				Summary: "Returns the cutoff, which is 0 at first."},
			{Name: "TRIMAT", Form: "key ts", Keys: engine.OneKey, Traits: writes, Run: tlogTrim("ts", crdt.TLogTrimAt),
				Summary: "Raises the cutoff to ts. Pairs strictly below it go."},
			{Name: "TRIM", Form: "key n", Keys: engine.OneKey, Traits: writes, Run: tlogTrim("n", crdt.TLogTrim),
				Summary: "Raises the cutoff to the ts of the n-th newest pair, if there is one. With n = 0 it is CLR."},
			{Name: "CLR", Form: "key", Keys: engine.OneKey, Traits: writes, Run: tlogClear,
				Summary: "Raises the cutoff to the newest ts + 1. It does nothing to an empty log."},
		}),
		typeGroup(crdt.UJSON, "A JSON document whose arrays are unordered sets.", []engine.Row{
			{Name: "SET", Form: "key [path ...] json", Keys: engine.OneKey, Traits: adds, Run: ujsonSet,
				Summary: "Removes what this node has seen at and under the path, then stores the document there."},
			{Name: "INS", Form: "key [path ...] value", Keys: engine.OneKey, Traits: adds, Run: ujsonInsert,
				Summary: "Adds one JSON primitive at exactly that path. It wins over a concurrent RM."},
			{Name: "RM", Form: "key [path ...] value", Keys: engine.OneKey, Traits: writes, Run: ujsonRemove,
				Summary: "Removes one JSON primitive at exactly that path."},
			{Name: "CLR", Form: "key [path ...]", Keys: engine.OneKey, Traits: writes, Run: ujsonClear,
				Summary: "Removes what this node has seen at and under the path."},
			{Name: "GET", Form: "key [path ...]", Keys: engine.OneKey, Traits: reads, Run: ujsonGet,
				Summary: "Returns the subtree as JSON text; an empty string if there is nothing."},
		}),
	}
}

// typeGroup puts a type's word before its operations, and adds those that every type has.
func typeGroup(t crdt.Type, summary string, rows []engine.Row) engine.Group {
	rows = append(rows, []engine.Row{
		{Name: "DEL", Form: "key", Keys: engine.OneKey, Traits: writes, Run: deleteKey(t),
			Summary: "Removes what this node has seen of the key. Concurrent writes survive."},
		{Name: "SCAN", Form: "cursor [MATCH pattern] [COUNT n]", Route: engine.Here, Traits: reads, Run: scanKeys(t),
			Summary: "Lists keys of this type, as Redis's SCAN does."},
	}...)
	for i := range rows {
		rows[i].Name = t.String() + " " + rows[i].Name
	}
	return engine.Group{Name: strings.ToLower(t.String()), Summary: summary, Route: engine.ToKeys, Traits: engine.Jylis, KeyType: t, Rows: rows}
}
