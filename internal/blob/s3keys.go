package blob

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

const credentialsWayOut = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, put them in ~/.aws/credentials, or give the machine or container a role"

// keyChain takes the keys for a request from the variables, or else the shared file, or else a role.
//
// It stands in for credentials.Chain, which drops every error. With that, a file that cannot be
// read would lead to the role's keys, and a role that does not answer to unsigned requests.
type keyChain struct{}

func (keyChain) RetrieveWithCredContext(caller *credentials.CredContext) (credentials.Value, error) {
	keys, err := new(credentials.EnvAWS).RetrieveWithCredContext(caller)
	if err != nil || isPair(keys) {
		return keys, err
	}
	keys, err = sharedFileKeys()
	if err != nil || isPair(keys) {
		return keys, err
	}
	keys, err = roleKeys(caller.Context)
	if err != nil {
		// The cause is not wrapped, or a caller would take its timeout for one of the bucket's.
		return keys, fmt.Errorf("there are no S3 credentials in the variables or the shared file, and none from a role (%s); %s", err.Error(), credentialsWayOut)
	}
	return keys, nil
}

func (c keyChain) Retrieve() (credentials.Value, error) {
	return c.RetrieveWithCredContext(new(credentials.CredContext))
}

// IsExpired makes each request look again, so that the file can be changed under a running backup.
func (keyChain) IsExpired() bool { return true }

func isPair(keys credentials.Value) bool { return keys.AccessKeyID != "" && keys.SecretAccessKey != "" }

// sharedFileKeys returns no keys and no error if nothing says that they should be in the file.
//
// credentials.FileAWSCredentials cannot do this job. It cuts a secret short at # or ;, and it
// runs a profile's credential_process with no limit on the wait.
func sharedFileKeys() (credentials.Value, error) {
	path, profile := os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	if home := os.Getenv("HOME"); path == "" && home != "" {
		path = filepath.Join(home, ".aws", "credentials")
	}
	// As for Amazon's own tools, a value is the whole rest of its line.
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, IgnoreInlineComment: true, IgnoreContinuation: true}, path)
	if err != nil { // which may quote a line of it
		return credentials.Value{}, fmt.Errorf("cannot read the S3 credentials in %s; check its form and its permissions", path)
	}
	section := file.Section(profile)
	keys := credentials.Value{
		AccessKeyID: section.Key("aws_access_key_id").Value(), SecretAccessKey: section.Key("aws_secret_access_key").Value(),
		SessionToken: section.Key("aws_session_token").Value(), SignerType: credentials.SignatureV4,
	}
	meant := profile != "default" || keys.AccessKeyID != "" || keys.SecretAccessKey != ""
	if meant && !isPair(keys) {
		return keys, fmt.Errorf("there are no S3 credentials under [%s] in %s; give it both aws_access_key_id and aws_secret_access_key, or change AWS_PROFILE", profile, path)
	}
	return keys, nil
}
