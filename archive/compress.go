package archive

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A body is compressed with zstd or, if its writer is in a hurry, as an S2 stream.
// That takes a quarter of the time, and up to twice the space. Its first bytes tell which.
const (
	hurriedVersion = 2 // the first version of the format that can have S2
	s2Start        = "\xff\x06\x00\x00S2sTwO"
	// Go cannot interrupt the encoding of one block, so blocks are short.
	s2Block = 256 << 10
)

// The options are constants, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBody), zstd.WithDecoderConcurrency(1))
		return d
	})
)

// compress appends a body to dst.
func compress(dst, body []byte, hurried bool) []byte {
	if !hurried {
		return compressor().EncodeAll(body, dst)
	}
	out := bytes.NewBuffer(dst)
	w := s2.NewWriter(out, s2.WriterConcurrency(1), s2.WriterBlockSize(s2Block))
	_, _ = w.EncodeBuffer(body), w.Close() // they fail only if out does
	return out.Bytes()
}

func decompress(compressed []byte) (body []byte, err error) {
	if bytes.HasPrefix(compressed, []byte(s2Start)) {
		body, err = io.ReadAll(io.LimitReader(s2.NewReader(bytes.NewReader(compressed), s2.ReaderMaxBlockSize(s2Block)), maxBody+1))
	} else {
		body, err = decompressor().DecodeAll(compressed, nil)
	}
	if err != nil || len(body) > maxBody {
		return nil, errContent
	}
	return body, nil
}
