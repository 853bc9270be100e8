package blob

import (
	"context"
	"errors"
	"io"
	"iter"
	"testing"
)

// hungMount is a folder whose calls never look at their context, and return only when it is mended.
type hungMount struct {
	Store
	entered, mended chan struct{}
}

func (m hungMount) hang() error {
	m.entered <- struct{}{}
	<-m.mended
	return errors.New("mended")
}

func (m hungMount) Put(context.Context, string, []byte) error          { return m.hang() }
func (m hungMount) Delete(context.Context, string) error               { return m.hang() }
func (m hungMount) Get(context.Context, string) (io.ReadCloser, error) { return nil, m.hang() }
func (m hungMount) List(context.Context, string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) { yield(Info{}, m.hang()) }
}

func TestACallOnAHungMountEndsWithItsContext(t *testing.T) {
	mount := hungMount{entered: make(chan struct{}), mended: make(chan struct{})}
	defer close(mount.mended)
	store := detached{mount}
	for name, call := range map[string]func(context.Context) error{
		"Put":    func(ctx context.Context) error { return store.Put(ctx, "a", nil) },
		"Delete": func(ctx context.Context) error { return store.Delete(ctx, "a") },
		"Get":    func(ctx context.Context) error { _, err := store.Get(ctx, "a"); return err },
		"List": func(ctx context.Context) (err error) {
			for _, failure := range store.List(ctx, "") {
				err = failure
			}
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-mount.entered; cancel() }()
		if err := call(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
