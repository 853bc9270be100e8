package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"

	"github.com/sluicedb/sluice/node/internal/credentials"
)

// login lets those through whom the client port would, by HTTP's basic scheme.
func (s *Server) login(needsAdmin bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, known := s.config.Credentials.Anonymous()
		if name, password, given := r.BasicAuth(); given {
			from, _ := netip.ParseAddrPort(r.RemoteAddr)
			var err error
			user, err = s.config.Credentials.Authenticate(r.Context(), from.Addr(), cmp.Or(name, credentials.DefaultUser), []byte(password))
			known = err == nil
			if errors.Is(err, credentials.ErrTooManyAttempts) {
				http.Error(w, err.Error(), http.StatusTooManyRequests)
				return
			} else if !known {
				s.config.Log.Warn("a login to the HTTP port failed", "client", r.RemoteAddr)
			}
		}
		if known && (user.Governs || !needsAdmin) {
			next.ServeHTTP(w, r)
			return
		}
		hint := "Log in as default, with the password in the node's --password-file."
		if needsAdmin {
			hint = "Log in as admin, with the password in the node's --admin-password-file. If it has none, its --password-file will do from its own machine."
		}
		if r.Header.Get("Sluice-Refresh") == "" { // an open page asks for the login itself, and not by a dialog out of the blue
			w.Header().Set("WWW-Authenticate", `Basic realm="Sluice", charset="UTF-8"`)
		}
		http.Error(w, hint, http.StatusUnauthorized)
	})
}
