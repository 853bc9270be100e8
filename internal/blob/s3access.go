package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/sluicedb/sluice/internal/dial"
)

const credentialsWayOut = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in ~/.aws/credentials"

// silence is how long a request may move no byte. A limit on the whole of it
// would fail large files on slow links.
var silence = 30 * time.Second

// parseEndpoint takes a bare host to speak HTTPS, unless it is this machine.
func parseEndpoint(text string) (*url.URL, error) {
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("an S3 endpoint must be https://HOST[:PORT] or http://HOST[:PORT], with no credentials or path")
	}
	if bare && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		u.Scheme = "http"
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

// accessKeys reads the variables, or else the shared file, for each request, so
// that keys can be rotated under a running backup. The library's own providers
// would also run programs and call other servers.
type accessKeys func(variable string) string

func (getenv accessKeys) Retrieve() (credentials.Value, error) {
	keys := keysFrom(getenv)
	if keys.AccessKeyID != "" && keys.SecretAccessKey != "" {
		return keys, nil
	}
	path, profile := getenv("AWS_SHARED_CREDENTIALS_FILE"), cmp.Or(getenv("AWS_PROFILE"), "default")
	if home := getenv("HOME"); path == "" && home != "" {
		path = filepath.Join(home, ".aws", "credentials")
	}
	// As for Amazon's own tools, a value is the whole rest of its line.
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, IgnoreInlineComment: true, IgnoreContinuation: true}, path)
	if err != nil { // which may quote a line of it
		return keys, fmt.Errorf("cannot read the S3 credentials in %s; check its form and its permissions", path)
	}
	keys = keysFrom(func(name string) string { return file.Section(profile).Key(strings.ToLower(name)).Value() })
	if keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return keys, fmt.Errorf("there are no S3 credentials; %s under [%s]", credentialsWayOut, profile)
	}
	return keys, nil
}

func keysFrom(get func(string) string) credentials.Value {
	return credentials.Value{
		AccessKeyID: get("AWS_ACCESS_KEY_ID"), SecretAccessKey: get("AWS_SECRET_ACCESS_KEY"),
		SessionToken: get("AWS_SESSION_TOKEN"), SignerType: credentials.SignatureV4,
	}
}

func (getenv accessKeys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return getenv.Retrieve()
}

func (accessKeys) IsExpired() bool { return true }

// transport is shared, since a Store has no Close.
var transport = sync.OnceValue(func() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableCompression: true, MaxIdleConnsPerHost: 4, IdleConnTimeout: silence / 2,
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: silence / 6}).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return dial.WatchfulExchange(conn, silence), nil
		},
	}
})
