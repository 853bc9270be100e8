package redis

import (
	"bytes"
	"slices"

	"github.com/sluicedb/sluice/node/internal/engine"
)

// These say what the commands with options need of the other nodes. A call whose options are
// wrong is plain, so that it gets its error at once, in any partition.

func oneWinnerIf(conditional bool) engine.Agreement {
	return either(conditional, engine.OneWinner, engine.Plain)
}

func setAgreement(args [][]byte) engine.Agreement {
	if len(args) == 2 {
		return engine.Plain
	}
	o, err := parseSetOptions(args[2:], false)
	return oneWinnerIf(err == nil && (o.conditional() || o.get))
}

func expireAgreement(args [][]byte) engine.Agreement {
	o, err := parseExpireOptions(args[2:])
	return oneWinnerIf(err == nil && o != conditions{})
}

// copyAgreement goes by REPLACE, without which a copy is made only if the destination is unset.
func copyAgreement(args [][]byte) engine.Agreement {
	_, replace, err := parseCopyOptions(0, args[2:])
	if err != nil {
		return engine.Plain
	}
	return either(replace, engine.InTurn, engine.OneWinner)
}

// storeAgreement is for a command that writes only if it has a STORE option. A key or a pattern of that name costs a needless turn.
func storeAgreement(args [][]byte) engine.Agreement {
	stores := slices.ContainsFunc(args[1:], func(arg []byte) bool {
		return bytes.EqualFold(arg, []byte("STORE")) || bytes.EqualFold(arg, []byte("STOREDIST"))
	})
	return either(stores, engine.InTurn, engine.Plain)
}

// trimAgreement tells a cap on a list's length, which does no harm if it is done twice, from a pop of many elements.
func trimAgreement(args [][]byte) engine.Agreement {
	start, stop, err := integerPair(args[1], args[2])
	caps := start == 0 && stop >= 0 || start < 0 && stop == -1
	return oneWinnerIf(err == nil && !caps)
}

func zaddAgreement(args [][]byte) engine.Agreement {
	var z zaddition
	z.takeOptions(args[1:])
	if z.conditions == (conditions{}) {
		return z.unconditional()
	}
	_, err := z.parse(args[1:])
	return oneWinnerIf(err == nil)
}

// unconditional is what an addition needs that has no condition. Whether it changed a score, only its own node can tell.
func (z *zaddition) unconditional() engine.Agreement {
	switch {
	case z.increment:
		return engine.SumScore
	case z.countChanged:
		return engine.InTurn
	}
	return engine.CountAdded
}
