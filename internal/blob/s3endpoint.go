package blob

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/dial"
)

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
