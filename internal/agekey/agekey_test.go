package agekey

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "keys")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func newKey(t *testing.T) (secret, public string) {
	id, err := age.GenerateX25519Identity()
	must(t, err)
	return id.String(), id.Recipient().String()
}

func TestKeysReadAlikeHoweverTheyWereSaved(t *testing.T) {
	secretA, publicA := newKey(t)
	secretB, publicB := newKey(t)
	for _, form := range []string{"%s\n%s", "# created\r\n%s\r\n\r\n%s\r\n \r\n\r\n", "\uFEFF%s\n\uFEFF# second\n%s\n", " %s \r\t%s # the spare\r"} {
		for _, wide := range []bool{false, true} {
			save := func(a, b string) string {
				text := fmt.Sprintf(form, a, b)
				if wide { // as Windows PowerShell redirects output
					text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
				}
				return file(t, text)
			}
			if got, err := ReadRecipients(save(publicA, publicB)); err != nil || !slices.Equal(got, []string{publicA, publicB}) {
				t.Errorf("%q: the recipients are %q, %v", form, got, err)
			}
			if got, err := ReadIdentities(save(secretA, secretB)); err != nil || got[publicA] == nil || got[publicB] == nil {
				t.Errorf("%q: got %d identities, %v", form, len(got), err)
			}
		}
	}
}

func TestRefusalsNameTheCauseAndNeverASecret(t *testing.T) {
	secret, public := newKey(t)
	quantum, err := age.GenerateHybridIdentity()
	must(t, err)
	identities := func(path string) error { _, err := ReadIdentities(path); return err }
	recipients := func(path string) error { _, err := ReadRecipients(path); return err }
	for _, test := range []struct {
		err  error
		want string
	}{
		{identities(file(t, "# nothing\n")), "only comments"},
		{identities(file(t, public)), "is a public key"},
		{identities(file(t, "\n"+secret[:len(secret)-1])), "line 2 of"},
		{identities(file(t, "-----BEGIN AGE ENCRYPTED FILE-----\n")), "age --decrypt"},
		{identities(secret), "in place of a file's name"},
		{recipients(file(t, "")), "is empty"},
		{recipients(file(t, "# public key: "+public+"\n"+secret)), "is a secret key"},
		{recipients(file(t, "ssh-ed25519 AAAA")), "SSH"},
		{CheckRecipients([]string{public, secret}), "recipient 2 is a secret key"},
		{CheckRecipients([]string{public[:len(public)-1]}), "mistyped"},
		{CheckRecipients([]string{""}), "not an age public key"},
		{CheckRecipients([]string{public + "\n" + public}), "not an age public key"},
		{CheckRecipients([]string{public, quantum.Recipient().String()}), "of one kind"},
		{CheckRecipients(slices.Repeat([]string{public}, MaxRecipients+1)), "at most 16"},
	} {
		if got := fmt.Sprint(test.err); !strings.Contains(got, test.want) || strings.Contains(got, secret[20:40]) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestAPostQuantumKeyIsFoundByItsShortName(t *testing.T) {
	key, err := age.GenerateHybridIdentity()
	must(t, err)
	recipients := []string{key.Recipient().String()}
	var encrypted bytes.Buffer
	w, err := Encrypt(&encrypted, recipients)
	must(t, err)
	_, err = io.WriteString(w, "text")
	must(t, err, w.Close())

	identities, err := ReadIdentities(file(t, key.String()))
	must(t, err)
	identity, ok := identities.For(Names(recipients))
	if !ok || len(Name(recipients[0])) > 70 {
		t.Fatalf("no identity for %s, or the name is long", Name(recipients[0]))
	}
	r, err := age.Decrypt(&encrypted, identity)
	must(t, err)
	if got, err := io.ReadAll(r); err != nil || string(got) != "text" {
		t.Errorf("got %q, %v", got, err)
	}
}
