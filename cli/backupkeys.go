package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/agekey"
)

func recipientFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "recipient", Usage: "encrypt the backup to this age public `KEY`; may be repeated"},
		&cli.StringSliceFlag{Name: "recipients-file", Usage: "encrypt the backup to the age public keys in `FILE`, one on each line; may be repeated"},
	}
}

func identityFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "identity", Usage: "`FILE` with an age secret key, for an encrypted backup; may be repeated"}
}

// recipients returns the public keys that the flags give. They are checked here, so that a secret
// key given by mistake is never sent, and an unset shell variable never makes a plain backup.
func recipients(c *cli.Context) ([]string, error) {
	if !c.IsSet("recipient") && !c.IsSet("recipients-file") {
		return nil, nil
	}
	paths, err := pathsFlag(c, "recipients-file")
	if err != nil {
		return nil, err
	}
	given := slices.Clone(c.StringSlice("recipient"))
	for _, path := range paths {
		keys, err := agekey.ReadRecipients(path)
		if err != nil {
			return nil, usagef(c, "--recipients-file: %v", err)
		}
		given = append(given, keys...)
	}
	var distinct []string
	for _, key := range given {
		if !slices.Contains(distinct, key) {
			distinct = append(distinct, key)
		}
	}
	if err := agekey.CheckRecipients(distinct); err != nil {
		return nil, usagef(c, "%v", err)
	}
	return distinct, nil
}

// identities returns the secret keys that --identity gives, if any.
func identities(c *cli.Context) (agekey.Identities, error) {
	paths, err := pathsFlag(c, "identity")
	if err != nil {
		return nil, err
	}
	keys, err := agekey.ReadIdentities(paths...)
	if err != nil {
		return nil, usagef(c, "--identity: %v", err)
	}
	return keys, nil
}
