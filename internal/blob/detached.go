package blob

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"
)

// maxDetached bounds the calls under way, each of which may hold a thread for as long as a mount hangs.
const maxDetached = 64

var detachedCalls = make(chan struct{}, maxDetached)

// OpenDetached is Open for a program that must be able to stop. A system call on a network
// mount that has gone can block for ever, and nothing interrupts it. So the folder's calls
// run on goroutines of their own, and a caller whose context ends leaves the call behind.
func OpenDetached(ctx context.Context, rawURL string, opts Options) (Store, error) {
	store, err := detach(ctx, func() (Store, error) { return Open(rawURL, opts) })
	if err != nil || !Local(store) {
		return store, err
	}
	return detached{store}, nil
}

func detach[T any](ctx context.Context, call func() (T, error)) (none T, err error) {
	type result struct {
		value T
		err   error
	}
	select {
	case detachedCalls <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	done := make(chan result, 1)
	go func() {
		defer func() { <-detachedCalls }()
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// detached is a Store whose calls all end with their context. A Put that was left behind may still read its data.
type detached struct{ Store }

func (d detached) Put(ctx context.Context, name string, data []byte) error {
	_, err := detach(ctx, func() (struct{}, error) { return struct{}{}, d.Store.Put(ctx, name, data) })
	return err
}

func (d detached) Delete(ctx context.Context, name string) error {
	_, err := detach(ctx, func() (struct{}, error) { return struct{}{}, d.Store.Delete(ctx, name) })
	return err
}

// Get reads the whole file, since each Read could hang too.
func (d detached) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	const largest = 1 << 30 // far above any file that a backup writes
	return detach(ctx, func() (io.ReadCloser, error) {
		file, err := d.Store.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(io.LimitReader(file, largest))
		return io.NopCloser(bytes.NewReader(data)), cmp.Or(err, file.Close())
	})
}

func (d detached) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		infos, err := detach(ctx, func() (infos []Info, err error) {
			for info, err := range d.Store.List(ctx, prefix) {
				if err != nil {
					return nil, err
				}
				infos = append(infos, info)
			}
			return infos, nil
		})
		if err != nil {
			yield(Info{}, err)
			return
		}
		for _, info := range infos {
			if !yield(info, nil) {
				return
			}
		}
	}
}
