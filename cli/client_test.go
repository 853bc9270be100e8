package cli

import (
	"strings"
	"testing"

	"github.com/sluicedb/sluice/internal/dial"
)

func TestRefusedLoginsSayWhatToChange(t *testing.T) {
	for _, c := range []struct {
		login       target
		reply, want string
	}{
		{target{}, "NOPERM no", "give the admin password"},
		{target{password: "p"}, "NOPERM no", "the password given is not"},
		{target{user: dial.DefaultUser, password: "p"}, "NOPERM no", "names the user default"},
		{target{user: "root", password: "p"}, "WRONGPASS no", "only default and admin"},
	} {
		member := client{clientSettings: clientSettings{target: c.login}}
		if err := member.explain(errorReply(c.reply)); !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.login, err, c.want)
		}
	}
}
