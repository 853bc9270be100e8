package archive

import (
	"context"
	"iter"
	"sync"
)

// Up to aheadFiles are fetched at once, since most are small and a bucket is far away.
const (
	aheadFiles = 16
	aheadBytes = 4 << 20
)

// content is a file that has been read whole.
type content struct {
	file
	header header
	body   []byte
}

// fetchAll yields the files in order. It goes on after an error if the caller does.
func (l Location) fetchAll(ctx context.Context, files []file) iter.Seq2[content, error] {
	type result struct {
		content
		err error
	}
	return func(yield func(content, error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var ahead []chan result
		var size int64
		for i, next := range files {
			for len(ahead) < min(aheadFiles, len(files)-i) && (size < aheadBytes || len(ahead) == 0) {
				f, done := files[i+len(ahead)], make(chan result, 1)
				ahead, size = append(ahead, done), size+f.size
				running.Go(func() {
					h, body, err := l.fetch(ctx, f.String(), true)
					done <- result{content{f, h, body}, err}
				})
			}
			r := <-ahead[0]
			ahead, size = ahead[1:], size-next.size
			if !yield(r.content, r.err) {
				return
			}
		}
	}
}
