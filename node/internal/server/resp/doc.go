// Package resp is the Redis wire format: an incremental parser for requests
// and a writer for RESP2 and RESP3 replies. It does no I/O, allocates nothing
// per command, and imports the standard library only.
package resp
