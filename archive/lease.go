package archive

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/blob"
)

const (
	leaseFolder = "leases/"
	// LeaseRenewal is how often a backup that has not ended writes its lease.
	LeaseRenewal = 2 * time.Second
	// LeaseLife is how long a lease that is not renewed still counts as held.
	LeaseLife = 30 * time.Second
)

// Lease is the one file of a backup that is written again and again. It tells a reader
// with no cluster to ask that the backup is still at work, and how far its files reach.
// A restore needs no lease, but without one an idle stretch at the end looks like a backup that died.
type Lease struct {
	Source  Source    `json:"-"`
	Renewed time.Time `json:"renewed"`
	Ended   bool      `json:"ended,omitempty"`
	Claim   Claim     `json:"claim,omitzero"`
}

// Claim says that stored files lead to Vector, and that no member wrote anything else up to Through.
type Claim struct {
	crdt.Frontier
	Through crdt.Time `json:"through"`
	File    string    `json:"file,omitempty"` // the last of those files, if the claim's writer stored one
}

// leaseName does not end as the other files do, so that a release without leases passes over it.
func leaseName(source Source) string { return leaseFolder + source.ClusterID + "-" + source.Run }

// Held reports whether the backup was still at work a moment ago.
func (l Lease) Held(now time.Time) bool { return !l.Ended && now.Sub(l.Renewed).Abs() < LeaseLife }

// Write stores the lease in place of the last one of its backup.
func (l Lease) Write(ctx context.Context, store blob.Store) error {
	name := leaseName(l.Source)
	return store.Put(ctx, name, encodeFile(header{Name: name, Source: l.Source, Lease: &l}, nil))
}

// Leases returns those of every backup that has written here. It leaves out a damaged
// one, since that holds no data, and a backup that is at work soon writes it again.
func (l Location) Leases(ctx context.Context) (leases []Lease, err error) {
	for info, err := range l.Store.List(ctx, leaseFolder+l.Cluster) {
		if err != nil {
			return nil, err
		}
		h, _, err := l.fetch(ctx, info.Name, false)
		if errors.As(err, new(fault)) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if h.Lease != nil && (l.Cluster == "" || l.Cluster == h.ClusterID) {
			h.Lease.Source = h.Source
			leases = append(leases, *h.Lease)
		}
	}
	return leases, nil
}

// honours reports whether a chain holds all that a lease claims.
func (ch *chain) honours(l Lease) bool {
	return ch.cluster == l.Source.ClusterID && ch.epoch == l.Claim.Epoch && ch.vector.Covers(l.Claim.Vector)
}

// findLostEnds names the last files of a backup if they are gone, which only its lease can tell.
func (c *catalog) findLostEnds() {
	for _, l := range c.leases {
		newest := c.newest(l.Source.ClusterID)
		if newest == nil || l.Claim.Through <= newest.age() {
			continue
		}
		last, named := parseName(l.Claim.File)
		explained := slices.ContainsFunc(c.faults, func(f fault) bool {
			return strings.HasPrefix(f.file, l.Source.ClusterID+"/") && f.until > newest.age()
		})
		switch {
		case named && !c.has(last):
			c.blame(l.Claim.File, errMissing, l.Claim.Through)
		case !explained && !newest.honours(l) && newest.epoch <= l.Claim.Epoch:
			c.blame(leaseName(l.Source), "tells of later writes than the other files hold", l.Claim.Through)
		}
	}
}
