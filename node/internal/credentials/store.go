// Package credentials owns what clients prove themselves with and what the
// node shows them: the users' passwords and the TLS certificate.
// It may import the packages under internal.
package credentials

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/sluicedb/sluice/internal/textfile"
)

// The names of the two users.
const (
	DefaultUser = "default"
	AdminUser   = "admin"
)

// ErrWrongPassword covers an unknown user too, so that the two look alike.
var ErrWrongPassword = errors.New("wrong user or password")

// Files names the sources of a Store. An empty name turns that feature off.
type Files struct {
	Password      string
	AdminPassword string
	TLSCert       string
	TLSKey        string
}

// User is who a connection acts as.
type User struct {
	Name string
	// Admin allows the resets that nodes have opted in to, and what only looks at the cluster.
	Admin bool
	// Governs also allows what no flag guards: changes to members, streams, backups and DR.
	Governs bool
	// Stream is set for a DR destination that logged in with a token. It may only read that stream.
	Stream string
}

// Store holds the current contents of Files. It is safe for concurrent use.
type Store struct {
	files    Files
	current  atomic.Pointer[contents]
	throttle throttle
}

type contents struct {
	user, admin passwords
	certificate tls.Certificate
	warnings    []string
}

// Load reads the files for the first time.
func Load(files Files) (*Store, error) {
	if (files.TLSCert == "") != (files.TLSKey == "") {
		return nil, errors.New("TLS needs both --tls-cert-file and --tls-key-file")
	}
	s := &Store{files: files}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload reads the files again. If any of them fails, all old values stay.
func (s *Store) Reload() error {
	var next contents
	var err error
	next.user, err = next.readPasswords(s.files.Password)
	if err != nil {
		return fmt.Errorf("--password-file: %w", err)
	}
	next.admin, err = next.readPasswords(s.files.AdminPassword)
	if err != nil {
		return fmt.Errorf("--admin-password-file: %w", err)
	}
	if s.files.TLSCert != "" {
		next.certificate, err = readCertificate(s.files.TLSCert, s.files.TLSKey)
		if err != nil {
			return fmt.Errorf("--tls-cert-file %s with --tls-key-file %s: %w", s.files.TLSCert, s.files.TLSKey, err)
		}
	}
	s.current.Store(&next)
	return nil
}

// Warnings tells of the lines of the password files that were skipped, and may have been meant to count.
func (s *Store) Warnings() []string { return s.current.Load().warnings }

// HasAdminPassword reports whether the user admin has a password of its own.
func (s *Store) HasAdminPassword() bool { return s.files.AdminPassword != "" }

func readCertificate(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := textfile.Read(certFile)
	key, keyErr := textfile.Read(keyFile)
	if certErr != nil {
		return tls.Certificate{}, certErr
	}
	if keyErr != nil {
		return tls.Certificate{}, keyErr
	}
	return tls.X509KeyPair(cert, key)
}

// TLS returns settings that follow reloads, or nil if TLS is off.
func (s *Store) TLS() *tls.Config {
	if s.files.TLSCert == "" {
		return nil
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &s.current.Load().certificate, nil
		},
	}
}

// Anonymous returns the user that a new connection starts as. It reports
// false if the connection has to authenticate first.
func (s *Store) Anonymous() (User, bool) {
	if s.files.Password != "" {
		return User{}, false
	}
	unguarded := !s.HasAdminPassword()
	return User{Name: DefaultUser, Admin: unguarded, Governs: unguarded}, true
}

// defaultUser stands in for admin on a node that has no admin password. Every application
// knows its password, though, so it governs the cluster only from the node's own machine.
func (s *Store) defaultUser(from netip.Addr) User {
	if user, open := s.Anonymous(); open {
		return user
	}
	standsIn := !s.HasAdminPassword()
	return User{Name: DefaultUser, Admin: standsIn, Governs: standsIn && from.IsLoopback()}
}

// Authenticate checks a password sent from the given address. It blocks for a
// while after a failure, and may fail with ErrTooManyAttempts.
func (s *Store) Authenticate(ctx context.Context, from netip.Addr, name string, password []byte) (User, error) {
	now := s.current.Load()
	user, accepted := s.defaultUser(from), now.user
	switch {
	case name == AdminUser && now.admin != nil:
		user, accepted = User{Name: AdminUser, Admin: true, Governs: true}, now.admin
	case name != DefaultUser && name != AdminUser: // without a password of its own, admin is default
		accepted = passwords{}
	case accepted == nil:
		return user, nil
	}
	if err := s.throttle.attempt(ctx, from, func() bool { return accepted.contain(password) }); err != nil {
		return User{}, err
	}
	if now.admin.contain(password) { // a password that is in both files could log in as admin anyway
		user.Admin, user.Governs = true, true
	}
	return user, nil
}

// AuthenticateReader is Authenticate for the reader of a DR stream, given the digests of that stream's tokens.
func (s *Store) AuthenticateReader(ctx context.Context, from netip.Addr, stream string, token []byte, digests [][sha256.Size]byte) (User, error) {
	if err := s.throttle.attempt(ctx, from, func() bool { return passwords(digests).contain(token) }); err != nil {
		return User{}, err
	}
	return User{Name: "dr", Stream: stream}, nil
}

// passwords are held as digests, so that a comparison does not reveal a length.
type passwords [][sha256.Size]byte

func (c *contents) readPasswords(path string) (passwords, error) {
	if path == "" {
		return nil, nil
	}
	secrets, err := textfile.ReadSecrets(path, 1)
	if secrets.Warning != "" {
		c.warnings = append(c.warnings, secrets.Warning)
	}
	var digests passwords
	for _, line := range secrets.Values {
		digests = append(digests, sha256.Sum256(line))
	}
	return digests, err
}

func (p passwords) contain(password []byte) bool {
	digest, found := sha256.Sum256(password), 0
	for i := range p {
		found |= subtle.ConstantTimeCompare(p[i][:], digest[:])
	}
	return found == 1
}
