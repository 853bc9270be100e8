package blob

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// roleTimeout bounds one try to get a role's keys, with the wait behind other callers.
var roleTimeout = 5 * time.Second

// cachedRole keeps a role's keys until they near their end. All Stores share it, since a backup opens one every few seconds.
var cachedRole = credentials.New(new(role))

// direct reaches a service on this machine's own link. A proxy would answer for its own machine, and see the keys.
var direct = &http.Transport{DisableKeepAlives: true}

// roleKeys accepts a nil context, as the library's providers do.
func roleKeys(ctx context.Context) (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(cmp.Or(ctx, context.Background()), roleTimeout)
	defer cancel()
	return cachedRole.GetWithContext(&credentials.CredContext{Context: ctx})
}

// role is the library's provider for web identities, containers and instances, with the variables that it overlooks.
type role struct{ credentials.IAM }

func (r *role) RetrieveWithCredContext(caller *credentials.CredContext) (credentials.Value, error) {
	// The library has one Endpoint for every kind of role, so the cases follow the order in which it chooses a kind.
	r.Client = &http.Client{Transport: direct}
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		r.Endpoint, r.Client.Transport = os.Getenv("AWS_ENDPOINT_URL_STS"), transport()
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		r.Endpoint = ""
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return credentials.Value{}, errors.New("AWS_EC2_METADATA_DISABLED is set")
	default:
		r.Endpoint = strings.TrimRight(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	}
	keys, err := r.IAM.RetrieveWithCredContext(caller)
	if err == nil && !isPair(keys) {
		err = errors.New("the answer holds no keys")
	}
	return keys, err
}
