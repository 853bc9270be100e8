package cli

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/internal/dial"
)

const defaultURL = "redis://127.0.0.1:6379"

// errBadURL does not quote the URL, which may hold a password. Nor does it show
// a whole URL with a login, which hidePasswords would blank out.
var errBadURL = errors.New("must look like redis://HOST:PORT, or rediss:// for TLS; a login goes before the host as USER:PASSWORD@, with any of / ? # % percent-encoded")

// target is a node and how to log in to it.
type target struct {
	addr           string
	tls            bool
	db             string // as the URL ends; perhaps empty
	user, password string
}

func parseURL(raw string) (target, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || (u.Scheme != "redis" && u.Scheme != "rediss") || u.Hostname() == "" {
		return target{}, errBadURL
	}
	// A database number means nothing to most commands, but an application's URL may have one.
	port := cmp.Or(u.Port(), "6379")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || strings.Trim(u.Path, "/0123456789")+u.RawQuery+u.Fragment != "" {
		return target{}, errBadURL
	}
	t := target{addr: net.JoinHostPort(u.Hostname(), port), tls: u.Scheme == "rediss", user: u.User.Username(), db: strings.Trim(u.Path, "/")}
	if _, _, err := net.SplitHostPort(t.addr); err != nil { // url.Parse lets a stray bracket through
		return target{}, errBadURL
	}
	var hasPassword bool
	t.password, hasPassword = u.User.Password()
	if !hasPassword && t.user != dial.DefaultUser && t.user != dial.AdminUser {
		t.user, t.password = "", t.user // redis-cli reads redis://PASSWORD@HOST
	}
	return t, nil
}
