package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

const (
	retries    = 2
	retryPause = 500 * time.Millisecond
)

// untilKnown asks again while the outcome is unknown. All attempts must carry one
// request id, so that the cluster acts at most once.
func untilKnown[T any](ctx context.Context, what string, attempt func() (T, error)) (T, error) {
	result, err := attempt()
	if err == nil || admin.Refused(err) {
		return result, err
	}
	var refusal *admin.Error
	for try := 0; try < retries && concurrent.Sleep(ctx, retryPause); try++ {
		result, retryErr := attempt()
		if retryErr == nil {
			return result, nil
		}
		// Any other refusal is about the retry, and says nothing of the first try.
		if errors.As(retryErr, &refusal) && refusal.Code == admin.Unconfirmed {
			err = retryErr
		}
	}
	if !errors.As(err, &refusal) {
		err = fmt.Errorf("%s the %s may have happened, which `sluice node admin history` will show: %w", admin.Unconfirmed, what, err)
	}
	return result, err
}
