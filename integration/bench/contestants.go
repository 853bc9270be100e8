package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/node/admin"
)

// starter returns what it has started, also with an error.
type starter func(context.Context) (servers, error)

var onDisk = []string{"--disk-dir", "{dir}/data"}

func disk(flags ...string) []string { return slices.Concat(onDisk, flags) }

// sluiceOf is a settled cluster.
func (b *bench) sluiceOf(nodes int, flags ...string) starter {
	return func(ctx context.Context) (all servers, err error) {
		for len(all) < nodes && err == nil {
			err = b.addSluice(ctx, &all, flags...)
		}
		if err != nil || nodes == 1 {
			return all, err
		}
		return all, all.settle(ctx)
	}
}

func (all servers) settle(ctx context.Context) (err error) {
	for i := 0; i < len(all) && err == nil; i++ {
		err = poll(ctx, func() error {
			status, err := all[i].status(ctx)
			return errors.Join(err, status.Obstacle(len(all)))
		})
	}
	return err
}

// addSluice starts a node that joins the first, if there is one.
func (b *bench) addSluice(ctx context.Context, all *servers, flags ...string) error {
	if len(*all) > 0 {
		flags = slices.Concat(flags, []string{"--seed-addrs", "127.0.0.1:" + (*all)[0].other})
	}
	return all.add(ctx, slices.Concat([]string{b.sluice, "--port", "{port}", "--addr", "127.0.0.1:{other}"}, flags)...)
}

func (s *server) status(ctx context.Context) (status admin.Status, err error) {
	text, err := s.Do(ctx, "SYSTEM", "STATUS").Text()
	if err != nil {
		return status, err
	}
	return status, json.Unmarshal([]byte(text), &status)
}

func (s *server) sync(ctx context.Context) error {
	return poll(ctx, func() error { return s.Do(ctx, "SYSTEM", "SYNC", 60_000).Err() })
}

// valkeyOf is a primary and its replicas.
func valkeyOf(nodes int, flags ...string) starter {
	return func(ctx context.Context) (all servers, err error) {
		for len(all) < nodes && err == nil {
			err = addValkey(ctx, &all, flags...)
		}
		for i := 1; i < nodes && err == nil; i++ {
			err = all[i].awaitPrimary(ctx)
		}
		return all, err
	}
}

func addValkey(ctx context.Context, all *servers, flags ...string) error {
	if len(*all) > 0 {
		flags = slices.Concat(flags, []string{"--replicaof", "127.0.0.1", (*all)[0].port})
	}
	// By default a primary waits five seconds for more replicas, which is not what is measured.
	return all.add(ctx, slices.Concat([]string{"valkey-server", "--bind", "127.0.0.1", "--port", "{port}", "--dir", "{dir}",
		"--appendonly", "yes", "--save", "", "--repl-diskless-sync-delay", "0"}, flags)...)
}

func (s *server) awaitPrimary(ctx context.Context) error {
	return poll(ctx, func() error {
		if s.InfoMap(ctx, "replication").Item("Replication", "master_link_status") != "up" {
			return errors.New("the replica has not synced")
		}
		return nil
	})
}

func kvrocks(flags ...string) starter {
	return func(ctx context.Context) (all servers, err error) {
		err = all.add(ctx, slices.Concat([]string{"kvrocks", "-c", os.DevNull, "--bind", "127.0.0.1", "--port", "{port}", "--dir", "{dir}"}, flags)...)
		return all, err
	}
}

// etcdOfThree puts the leader first.
func etcdOfThree(ctx context.Context) (all servers, err error) {
	var peers [3]string
	cluster := ""
	for i := range peers {
		ports, err := freePorts()
		if err != nil {
			return nil, err
		}
		peers[i] = "http://127.0.0.1:" + ports[0]
		cluster += "," + strconv.Itoa(i) + "=" + peers[i]
	}
	for i := 0; i < len(peers) && err == nil; i++ {
		err = all.add(ctx, "etcd", "--name", strconv.Itoa(i), "--data-dir", "{dir}/data", "--initial-cluster", cluster[1:],
			"--listen-client-urls", "http://127.0.0.1:{port}", "--advertise-client-urls", "http://127.0.0.1:{port}",
			"--listen-peer-urls", peers[i], "--initial-advertise-peer-urls", peers[i], "--log-level", "error")
	}
	if err != nil {
		return all, err
	}
	return all, poll(ctx, func() error {
		for i, s := range all {
			var status struct {
				Leader string
				Header struct {
					MemberID string `json:"member_id"`
				}
			}
			if reply, err := s.post(ctx, "/v3/maintenance/status", "{}"); err == nil && json.Unmarshal(reply, &status) == nil && status.Leader == status.Header.MemberID {
				all[0], all[i] = s, all[0]
				return nil
			}
		}
		return errors.New("etcd has no leader")
	})
}
