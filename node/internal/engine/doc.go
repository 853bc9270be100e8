// Package engine runs commands, and knows neither what they mean nor where they come from.
//
// A Table holds a row for each command. A Runner belongs to one caller, such as a connection:
// it admits a command, runs its handler as an atomic step if it must, and counts the call. The
// handler gets a Context, through which it reaches the keys and writes a Reply.
//
// It may import crdt, storage, raftfsm, node/admin and the packages under internal.
package engine
