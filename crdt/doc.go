// Package crdt owns the data model: one causal dot store, and the data types
// as views over it. It is pure: no clock, no I/O and no locks. It may import
// the standard library, internal/codec and internal/prefetch.
//
// The types are listed in types.go, and each has a file of its own.
//
// A type is two kinds of function. A write reads a Key and describes its
// mutations in a Change, leaving the Key as it was. A read turns a Key into a
// reply. Every replica, the writer included, then applies the same bytes with
// Key.Apply, which knows nothing of types.
//
// Slices that a read returns alias the Key and last until it next changes.
package crdt
