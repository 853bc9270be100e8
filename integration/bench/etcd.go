package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
)

// field appends a protobuf field of fewer than 128 bytes.
func field(message []byte, number byte, content []byte) []byte {
	return append(append(message, number<<3|2, byte(len(content))), content...)
}

// gRPC is how etcd's own client speaks, over one connection. The HTTP gateway would add a hop that etcd's users do not pay for.
func gRPC() *http.Transport {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

func putOf(key []byte) []byte { return field(nil, 2, field(field(nil, 1, key), 2, []byte("v"))) }

// etcdPutter returns a put, as a transaction with no condition.
func etcdPutter(ctx context.Context, s *server) func() error {
	transport := gRPC()
	return func() error { return transact(ctx, transport, s, field(nil, 2, putOf([]byte("k")))) }
}

// etcdLocker creates a key if it has never been created.
func etcdLocker() locker {
	transport := gRPC()
	return func(ctx context.Context, s *server) (func() (int, error), error) {
		return func() (int, error) {
			key := fmt.Appendf(nil, "lock:%x", rand.Uint64())
			const target, create, createRevision = 2 << 3, 1, 5 << 3
			compare := append(field([]byte{target, create}, 3, key), createRevision, 0)
			return 1, transact(ctx, transport, s, field(field(nil, 1, compare), 2, putOf(key)))
		}, nil
	}
}

func transact(ctx context.Context, transport *http.Transport, s *server, txn []byte) error {
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(txn))), txn...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1:"+s.port+"/etcdserverpb.KV/Txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	reply, err := io.ReadAll(response.Body)
	// After gRPC's five bytes come the header, which is a short field, and then whether the comparison held.
	const succeeded = "\x10\x01"
	if len(reply) < 7 || len(reply) < 7+int(reply[6]) || !bytes.HasPrefix(reply[7+int(reply[6]):], []byte(succeeded)) {
		err = errors.Join(err, fmt.Errorf("etcd answered %q: %v %v", reply, response.Header, response.Trailer))
	}
	return errors.Join(err, response.Body.Close())
}
