package credentials

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var here, elsewhere = netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("192.0.2.1")

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, files Files) *Store {
	t.Helper()
	s, err := Load(files)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestUsers(t *testing.T) {
	user, admin := file(t, "u1\nu2\n"), file(t, "a1\n")
	both := Files{Password: user, AdminPassword: admin}
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			files          Files
			name, password string
			want           User
		}{
			{Files{}, "default", "any", User{Name: "default", Admin: true, Governs: true}},
			{Files{}, "nobody", "", User{}},
			{Files{Password: user}, "default", "u2", User{Name: "default", Admin: true}},
			{Files{Password: user}, "admin", "u1", User{Name: "default", Admin: true}},
			{Files{Password: user}, "admin", "", User{}},
			{Files{AdminPassword: admin}, "default", "any", User{Name: "default"}},
			{Files{AdminPassword: admin}, "admin", "any", User{}},
			{both, "default", "u1", User{Name: "default"}},
			{both, "default", "a1", User{}},
			{both, "admin", "a1", User{Name: "admin", Admin: true, Governs: true}},
			{both, "admin", "u1", User{}},
			{Files{Password: user, AdminPassword: user}, "default", "u1", User{Name: "default", Admin: true, Governs: true}},
			{both, "nobody", "u1", User{}},
		} {
			got, err := load(t, c.files).Authenticate(t.Context(), here, c.name, []byte(c.password))
			if got != c.want || errors.Is(err, ErrWrongPassword) != (c.want == User{}) {
				t.Errorf("%+v: got %+v, %v", c, got, err)
			}
		}
	})
}

func TestTheApplicationsPasswordGovernsOnlyFromLoopback(t *testing.T) {
	s := load(t, Files{Password: file(t, "u1")})
	for from, governs := range map[string]bool{"127.0.0.1": true, "::1": true, "::ffff:127.0.0.1": true, "192.0.2.1": false, "2001:db8::1": false} {
		for _, name := range []string{DefaultUser, AdminUser} {
			user, err := s.Authenticate(t.Context(), netip.MustParseAddr(from), name, []byte("u1"))
			if err != nil || user.Governs != governs {
				t.Errorf("%s from %s: got %+v, %v", name, from, user, err)
			}
		}
	}
}

func TestFailedReloadKeepsEverything(t *testing.T) {
	files := Files{Password: file(t, "old"), AdminPassword: file(t, "admin")}
	s := load(t, files)
	if err := errors.Join(os.WriteFile(files.Password, []byte("new"), 0o600), os.Remove(files.AdminPassword)); err != nil {
		t.Fatal(err)
	}
	if err := s.Reload(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("reload: %v", err)
	}
	if _, err := s.Authenticate(t.Context(), here, DefaultUser, []byte("old")); err != nil {
		t.Errorf("old password: %v", err)
	}
}

func TestParallelGuessesTakeTurns(t *testing.T) {
	files := Files{Password: file(t, "right")}
	synctest.Test(t, func(t *testing.T) {
		const guesses = 100
		s, began := load(t, files), time.Now()
		var guessers sync.WaitGroup
		for from, i := here, 0; i < guesses; from, i = from.Next(), i+1 {
			guessers.Go(func() {
				if _, err := s.Authenticate(t.Context(), from, DefaultUser, []byte("wrong")); !errors.Is(err, ErrWrongPassword) {
					t.Errorf("guess: %v", err)
				}
			})
		}
		synctest.Wait()
		if _, err := s.Authenticate(t.Context(), elsewhere, DefaultUser, []byte("right")); err != nil || time.Since(began) != 0 {
			t.Errorf("another source: %v after %v", err, time.Since(began))
		}
		if _, err := s.Authenticate(t.Context(), here, DefaultUser, []byte("right")); err != nil || time.Since(began) != guesses*laneHold {
			t.Errorf("the same source: %v after %v", err, time.Since(began))
		}
		guessers.Wait()
		if len(s.throttle.lanes) != 0 {
			t.Errorf("%d lanes are left", len(s.throttle.lanes))
		}
	})
}
