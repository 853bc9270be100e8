package dr

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// A destination is given its source's admin password only to trade it for a token. The token
// reads one stream and can do nothing else, and no rotation of passwords affects it. The
// destination makes it up and stores it; the source stores only its digest.

// readerOps are the operations that a token allows.
var readerOps = []string{opHello, opOpen, opCheck, opClaim, opPull, opAck, opRelease}

var errNotForReaders = &admin.Error{Code: "NOPERM", Message: "a DR token allows only the reading of its own stream"}

// The cap protects the source's disks, so a reader may lower it and only an admin may raise it.
var errCapNeedsAdmin = &admin.Error{Code: "NOPERM", Message: "a DR token cannot raise the cap of its stream"}

// checkReader refuses a caller that logged in with a token, and asks for more than that allows.
func checkReader(by admin.Caller, op string, req request) error {
	if by.Stream != "" && (by.Stream != req.Stream || !slices.Contains(readerOps, op)) {
		return errNotForReaders
	}
	return nil
}

// TokenDigests returns the digests of the tokens with which a stream may be read.
func (d *DR) TokenDigests(stream string) (digests [][sha256.Size]byte) {
	state, _ := d.Cluster.Control()
	for _, grant := range state.GrantsOf(stream) {
		digests = append(digests, [sha256.Size]byte(grant.Digest))
	}
	return digests
}

// grant is the source's side of the trade.
func (d *DR) grant(ctx context.Context, by admin.Caller, req request) (reply, error) {
	if len(req.Digest) != sha256.Size {
		return reply{}, admin.Errorf(admin.Failed, "the message has no digest of a token")
	}
	rejection, err := d.Cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{Grant: &raftfsm.Grant{Stream: req.Stream, Digest: req.Digest}})
	if err := d.rejection(ctx, req, rejection, err); err != nil {
		return reply{}, err
	}
	d.Cluster.Spread(ctx)
	return reply{}, nil
}

func holdsToken(source raftfsm.Endpoint) bool {
	return strings.HasPrefix(source.User, admin.ReaderPrefix)
}

// tradeForToken puts a token in place of the login in a tag, which it does not commit. A source
// below level 2 has no tokens, so the password stays until that has risen.
func (d *DR) tradeForToken(ctx context.Context, tag *raftfsm.Tag, hello reply) error {
	if holdsToken(tag.DR.Source) || hello.Level < raftfsm.Level2 {
		return nil
	}
	token := []byte(rand.Text())
	digest := sha256.Sum256(token)
	if _, err := d.ask(ctx, askTimeout, *tag, opGrant, request{Digest: digest[:]}); err != nil {
		return err
	}
	tag.DR.Source.User, tag.DR.Source.Password = admin.ReaderPrefix+tag.Run, token
	return nil
}
