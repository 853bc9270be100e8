package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// attempts at one request. A longer outage is for the caller to wait out, and to show.
const attempts = 3

// bucket is a prefix in an S3 bucket.
type bucket struct {
	client *minio.Client
	name   string
	prefix string // empty, or ends in a slash
	url    string
}

func openBucket(u *url.URL) (Store, error) {
	b := &bucket{name: u.Host, prefix: strings.Trim(u.Path, "/")}
	if err := s3utils.CheckValidBucketName(b.name); err != nil || strings.Contains(b.name, ":") {
		return nil, errors.New("s3:// must be followed by the name of a bucket; name a server other than Amazon's with ?endpoint=URL")
	}
	shown := url.URL{Scheme: "s3", Host: b.name}
	if b.prefix != "" {
		if checkName(b.prefix) != nil {
			return nil, errors.New("the prefix in an s3:// URL must be text, with no part that is empty, . or two dots")
		}
		shown.Path, b.prefix = "/"+b.prefix, b.prefix+"/"
	}
	query, err := url.ParseQuery(u.RawQuery)
	for key, values := range query {
		if key != "endpoint" && key != "region" || len(values) > 1 {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return nil, errors.New("an s3:// URL takes only endpoint and region, once each; for credentials, " + credentialsWayOut)
	}
	endpoint, err := parseEndpoint(cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	if query.Get("endpoint") != "" {
		shown.RawQuery = "endpoint=" + endpoint.String()
	}
	b.url = shown.String()
	// The library replaces the host of an Amazon endpoint with that of the region, so the two must agree.
	region := s3utils.GetRegionFromURL(*endpoint)
	if asked := query.Get("region"); region != "" && asked != "" && asked != region {
		return nil, fmt.Errorf("the S3 endpoint is in the region %s, but the URL asks for another; leave out its region", region)
	}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.New(keyChain{}), Secure: endpoint.Scheme == "https", Transport: transport(), MaxRetries: attempts,
		Region: cmp.Or(region, query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.url, err)
	}
	b.client.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	return b, nil
}

func (b *bucket) String() string { return b.url }

// Put is one request, so that a writer that dies leaves no parts to pay for.
func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	if err := checkName(name); err != nil {
		return err
	}
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)),
		minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true})
	return b.failure("write", name, err)
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	return body, b.failure("read", name, err)
}

func (b *bucket) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
			if object.Err != nil {
				yield(Info{}, b.failure("list", "the files", object.Err))
				return
			}
			// Consoles make empty objects that end in a slash, to stand for folders.
			if !strings.HasSuffix(object.Key, "/") && !yield(Info{Name: strings.TrimPrefix(object.Key, b.prefix), Size: object.Size}, nil) {
				return
			}
		}
		if err := ctx.Err(); err != nil { // the library ends the list as if it were whole
			yield(Info{}, err)
		}
	}
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	err := b.failure("delete", name, b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (b *bucket) failure(action, name string, err error) error {
	if request := new(url.Error); errors.As(err, &request) {
		err = request.Err // without the request's URL, which repeats ours
	}
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		err = ErrNotFound
	case minio.NoSuchBucket:
		err = fmt.Errorf("the bucket %s does not exist; create it first", b.name)
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch:
		err = fmt.Errorf("%w Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile or role that is used without them", err)
	}
	return failure(b, action, name, err)
}
