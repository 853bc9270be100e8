package epochs

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodSave  = "epochs.save"
	syncTimeout = 10 * time.Second
	busyPause   = 20 * time.Millisecond
)

var fixtureName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// SaveFixture has every member keep the data as it is now, in place of any fixture of that name.
func (e *Epochs) SaveFixture(ctx context.Context, by admin.Caller, name string) (admin.Fixture, error) {
	state, err := e.Cluster.Latest(ctx)
	_, replaces := state.Fixture(name)
	switch {
	case !fixtureName.MatchString(name):
		return admin.Fixture{}, admin.Errorf(admin.Failed, "%.80q cannot name a fixture; use 1 to 64 letters, digits, underscores, dots and dashes, and neither of the last two first", name)
	case err != nil:
		return admin.Fixture{}, err
	case !replaces && len(state.Fixtures) >= raftfsm.MaxFixtures:
		return admin.Fixture{}, errTooMany
	}

	fixture := raftfsm.Fixture{Name: name, ID: cluster.NewID()}
	saved := admin.Fixture{Name: name, Saved: time.Now().UTC()}
	saved.Held, err = e.saveOn(ctx, state.Members, fixture)
	if err == nil {
		err = e.setFixture(ctx, by, raftfsm.SetFixture{Name: name, ID: fixture.ID})
	}
	if admin.Refused(err) {
		e.takeBack(ctx, state.Members, dropRequest{Image: fixture.Source().Image()})
	}
	return saved, err
}

var errTooMany = admin.Errorf(admin.Failed, "a cluster has at most %d fixtures; delete one with `sluice node admin fixture delete`", raftfsm.MaxFixtures)

// saveOn first gives every member the same data. Writes that go on meanwhile may or may not be in the fixture.
func (e *Epochs) saveOn(ctx context.Context, members []raftfsm.Member, fixture raftfsm.Fixture) (admin.Held, error) {
	req := saveRequest{Image: fixture.Source().Image(), Epoch: e.Cluster.View().Epoch}
	syncing, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := e.Replicas.Sync(syncing); err != nil {
		return admin.Held{}, admin.Errorf(admin.Unavailable, "the fixture was not saved, because it needs every member, and %s", admin.Reason(err))
	}
	answers := cluster.Poll[saveRequest, storage.Image](ctx, e.Cluster, members, longest, methodSave, req)
	if failures := answers.Failures(); failures != "" {
		return admin.Held{}, admin.Errorf(admin.Failed, "the fixture was not saved, because not every member could keep it: %s", failures)
	}
	var all admin.KeptEpoch
	for _, a := range answers {
		all = include(all, a.Reply, a.Member.Name)
	}
	return all.Held, nil
}

type saveRequest struct {
	Image string `json:"image"`
	Epoch uint64 `json:"epoch"` // that the member must be in
	// Within, unless it is nil, must cover all that the member has.
	Within *crdt.Vector `json:"within,omitempty"`
}

func (e *Epochs) save(ctx context.Context, _ raftfsm.Member, req saveRequest) (storage.Image, error) {
	e.saving.Lock()
	defer e.saving.Unlock()
	if image, saved := e.image(req.Image); saved {
		return image, nil
	}
	image, err := e.Store.SaveImage(req.Image)
	for errors.Is(err, storage.ErrBusy) && concurrent.Sleep(ctx, busyPause) {
		image, err = e.Store.SaveImage(req.Image)
	}
	if err == nil && (e.Store.DB().Epoch() != req.Epoch || req.Within != nil && !req.Within.Covers(image.Vector)) {
		e.Store.DropImages(func(image storage.Image) bool { return image.Name == req.Image })
		err = errors.New("the data was reset or changed meanwhile")
	}
	return image, err
}

// DeleteFixture forgets a fixture. Each member removes its copy when it hears of that.
func (e *Epochs) DeleteFixture(ctx context.Context, by admin.Caller, name string) error {
	if _, err := e.findFixture(ctx, name); err != nil {
		return err
	}
	return e.setFixture(ctx, by, raftfsm.SetFixture{Name: name})
}

func (e *Epochs) setFixture(ctx context.Context, by admin.Caller, set raftfsm.SetFixture) error {
	rejection, err := e.Cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{SetFixture: &set})
	switch {
	case err != nil:
		return err
	case rejection == raftfsm.TooMany:
		return errTooMany
	case rejection != "":
		return admin.Errorf(admin.Failed, "the fixture %q has just been deleted", set.Name)
	}
	e.Cluster.Spread(ctx) // a member that misses this hears of it with its next heartbeat
	return nil
}

func (e *Epochs) findFixture(ctx context.Context, name string) (raftfsm.Fixture, error) {
	state, _ := e.Cluster.Control()
	if _, known := state.Fixture(name); !known {
		e.Cluster.Survey(ctx) // in case this member has yet to hear of it
		state, _ = e.Cluster.Control()
	}
	if fixture, known := state.Fixture(name); known {
		return fixture, nil
	}
	next := "save one with `sluice node admin fixture save`"
	if len(state.Fixtures) > 0 {
		next = "`sluice node admin fixture list` shows those that there are"
	}
	return raftfsm.Fixture{}, admin.Errorf(admin.Failed, "there is no fixture %.80q; %s", name, next)
}

// LoadFixture resets the cluster to a fixture, with the promise of a flush.
func (e *Epochs) LoadFixture(ctx context.Context, by admin.Caller, name string, force bool) (admin.Flush, error) {
	fixture, err := e.findFixture(ctx, name)
	if err != nil && !e.retried(by) {
		return admin.Flush{}, err
	}
	return e.Begin(ctx, by, cluster.FlushOrder{Force: force, Source: fixture.Source(), About: "the fixture " + name})
}

// share has the members that lacked a fixture keep it, now that they have just been given its data. So it outlasts
// the members that saved it. One that a client has written to already cannot, and tries at the next reset.
func (e *Epochs) share(ctx context.Context, members []raftfsm.Member, source raftfsm.Source, loaded crdt.Frontier) {
	if source.Kind == raftfsm.FromFixture {
		req := saveRequest{Image: source.Image(), Epoch: loaded.Epoch, Within: &loaded.Vector}
		cluster.Poll[saveRequest, storage.Image](ctx, e.Cluster, members, syncTimeout, methodSave, req)
	}
}
