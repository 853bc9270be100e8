package health

import (
	"fmt"

	"github.com/sluicedb/sluice/internal/words"
	"github.com/sluicedb/sluice/node/admin"
)

var streamAbandoned = warning("stream_abandoned")

// Streams is how the streams stand for which this cluster keeps its log.
type Streams struct {
	Open []admin.Stream
}

func (s Streams) problems() (problems []admin.Problem) {
	for _, stream := range s.Open {
		if stream.Abandoned {
			problems = append(problems, streamAbandoned.problem(details{
				tag: stream.Tag,
				what: fmt.Sprintf("the %s stream of tag %q has not been read for %s, and retains %s of its %s", stream.Kind, stream.Tag,
					words.Span(stream.IdleSeconds), words.Size(stream.RetainedBytes), words.Size(stream.MaxRetainedBytes)),
				next:     "resume or repair its reader",
				commands: run("end the stream, if its reader is gone for good", "sluice node admin reset-streams --id "+words.Shell(stream.ID)),
			}))
		}
	}
	return problems
}
