package transport

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"
)

const (
	// The salt is fixed because every node must derive the same key on its own.
	keySalt       = "sluice cluster secret v1"
	keyIterations = 100_000

	shareSecret = "give every node the same --cluster-secret-file"
)

var errWrongSecret = &MismatchError{What: "has a different cluster secret", Next: shareSecret}

type publicKey [ed25519.PublicKeySize]byte

// proof holds the keys that the two ends of a connection presented. It is zero
// on a plain connection.
type proof struct{ local, peer publicKey }

// keyring holds one key for each secret. The first is presented, any is accepted.
type keyring struct {
	accepted    []publicKey
	certificate tls.Certificate
}

func newKeyring(secrets [][]byte) (*keyring, error) {
	k := &keyring{}
	for i, secret := range secrets {
		seed, err := pbkdf2.Key(sha256.New, string(secret), []byte(keySalt), keyIterations, ed25519.SeedSize)
		if err != nil {
			return nil, fmt.Errorf("derive a key from the cluster secret: %w", err)
		}
		key := ed25519.NewKeyFromSeed(seed)
		k.accepted = append(k.accepted, publicKey(key[ed25519.SeedSize:]))
		if i > 0 {
			continue
		}
		// The certificate only carries the key: nobody reads its names or dates.
		template := &x509.Certificate{SerialNumber: big.NewInt(1)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			return nil, fmt.Errorf("make the cluster certificate: %w", err)
		}
		k.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	}
	return k, nil
}

func (k *keyring) secure() bool { return len(k.accepted) > 0 }

func (k *keyring) covers(p proof) bool {
	return !k.secure() || (slices.Contains(k.accepted, p.local) && slices.Contains(k.accepted, p.peer))
}

// wrap puts c behind TLS if there is a secret. The first read or write then
// runs the TLS handshake.
func (k *keyring) wrap(c *Conn, dialer bool) {
	if !k.secure() {
		return
	}
	config := &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{k.certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, //nolint:gosec // there is no authority: VerifyConnection pins the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return errWrongSecret
			}
			key, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if !ok || !slices.Contains(k.accepted, publicKey(key)) {
				return errWrongSecret
			}
			c.proof = proof{local: k.accepted[0], peer: publicKey(key)}
			return nil
		},
	}
	if dialer {
		c.Conn = tls.Client(c.raw, config)
	} else {
		c.Conn = tls.Server(c.raw, config)
	}
}

// explainTLS names the alert by which the other end turns down our key.
func explainTLS(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return errWrongSecret
	}
	return err
}
