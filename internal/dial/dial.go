// Package dial is what connections to a node share: logging in to its client port,
// and giving up on a silent one. It may import go-redis.
package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"

	"github.com/redis/go-redis/v9"
)

// The users of a node.
const (
	DefaultUser = "default"
	AdminUser   = "admin"
)

// Login is who a client says it is.
type Login struct {
	User, Password string
	Admin          bool // with no User, admin is the likelier one
}

// Options are those of one connection that never retries by itself, since only
// the caller knows whether that is safe.
func Options(addr string, login Login) *redis.Options {
	return &redis.Options{
		Addr: addr, OnConnect: login.send, Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1, PoolSize: 1,
	}
}

// send tries the likelier user first, when none is named.
func (l Login) send(ctx context.Context, conn *redis.Conn) (err error) {
	users := []string{DefaultUser, AdminUser}
	switch {
	case l.Password == "":
		return nil
	case l.User != "":
		users = []string{l.User}
	case l.Admin:
		users = []string{AdminUser, DefaultUser}
	}
	for _, user := range users {
		err = conn.AuthACL(ctx, user, l.Password).Err()
		if !redis.HasErrorPrefix(err, "WRONGPASS") {
			break
		}
	}
	if redis.HasErrorPrefix(err, "wrong number of arguments") { // a Redis before 6, as a source of an import
		return conn.Auth(ctx, l.Password).Err()
	}
	return err
}

// TLS trusts the certificates in a PEM text or, if that is empty, the system's.
// It reports false if the text holds none.
func TLS(pem []byte) (*tls.Config, bool) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(pem) == 0 {
		return config, true
	}
	config.RootCAs = x509.NewCertPool()
	return config, config.RootCAs.AppendCertsFromPEM(pem)
}
