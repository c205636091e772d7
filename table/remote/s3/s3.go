// Package s3 keeps a remote in a bucket of Amazon S3, or of a store that speaks its protocol and honours conditional
// writes. It is the only package of tarn that links a cloud client.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/remote"
)

type bucket struct {
	client *s3.Client
	name   string
	prefix string // empty, or ending in a slash
}

// Open returns the store at a URL of the form s3://BUCKET/PREFIX. Credentials and the region come from the usual AWS_*
// variables and files, and AWS_ENDPOINT_URL names another store than Amazon's. Open sends no request to the store.
func Open(ctx context.Context, url string) (remote.Store, error) {
	if strings.ContainsAny(url, "@?") { // it may hold a secret, and is not repeated
		return nil, fault.Invalidf("a remote's URL is s3://BUCKET/PREFIX and no more: give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the store's address in AWS_ENDPOINT_URL")
	}
	parts := regexp.MustCompile(`^s3://([\w.-]+)((?:/[^/]+)*)/?$`).FindStringSubmatch(url)
	if parts == nil || strings.Contains(url+"/", "/./") || strings.Contains(url+"/", "/../") {
		return nil, fault.Invalidf("%s does not name a place in a bucket: write s3://BUCKET/PREFIX, and give a store's address in AWS_ENDPOINT_URL", url)
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(tune)))
	if err != nil {
		return nil, fault.Invalidf("%s: the AWS settings cannot be used: %w", url, err)
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		return nil, fault.Invalidf("%s: found no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE: %w", url, err)
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // few other stores have a host name for each bucket
		// Not all stores take the client's own checksums. An upload has Content-MD5, and a lake's files have their own.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.Retryer = retryer()
	})
	return &bucket{client, parts[1], strings.TrimPrefix(parts[2]+"/", "/")}, nil
}

func (b *bucket) URL() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

func (b *bucket) key(name string) *string { return aws.String(b.prefix + name) }

func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), aws.String("*"))
}

func (b *bucket) Get(ctx context.Context, name string) ([]byte, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name)})
	if err != nil {
		return nil, b.classed(ctx, name, err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	if err != nil {
		return nil, b.classed(ctx, name, err)
	}
	return data, nil
}

func (b *bucket) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	end := offset + int64(len(p))
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &b.name, Key: b.key(name), Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, end-1)),
	})
	if status(err) == http.StatusRequestedRangeNotSatisfiable {
		return store.TooShort(b, name, end)
	} else if err != nil {
		return b.classed(ctx, name, err)
	}
	defer object.Body.Close()
	switch {
	case object.ContentLength != nil && *object.ContentLength < int64(len(p)):
		return store.TooShort(b, name, end)
	case offset > 0 && object.ContentRange == nil:
		return fault.Invalidf("%s/%s: the store ignores requests for a range of bytes; use another", b.URL(), name)
	}
	_, err = io.ReadFull(object.Body, p)
	return b.classed(ctx, name, err)
}

func (b *bucket) List(ctx context.Context, prefix, after string) ([]store.Object, error) {
	request := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: b.key(prefix)}
	if after > prefix {
		request.StartAfter = b.key(after)
	}
	var objects []store.Object
	for pages := s3.NewListObjectsV2Paginator(b.client, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.classed(ctx, prefix, err)
		}
		for _, o := range page.Contents {
			// A console's "new folder" is an object whose name ends in a slash.
			if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") && key > b.prefix+after {
				objects = append(objects, store.Object{Name: strings.TrimPrefix(key, b.prefix), Size: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified)})
			}
		}
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(a.Name, b.Name) }) // not all stores do
	return objects, nil
}

func (b *bucket) Delete(ctx context.Context, names ...string) error {
	const most = 1000 // for one request
	for names := range slices.Chunk(names, most) {
		request := &types.Delete{Quiet: aws.Bool(true)}
		for _, name := range names {
			request.Objects = append(request.Objects, types.ObjectIdentifier{Key: b.key(name)})
		}
		answer, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.name, Delete: request})
		if err != nil {
			return b.classed(ctx, names[0], err)
		}
		for _, failed := range answer.Errors {
			cause := &smithy.GenericAPIError{Code: aws.ToString(failed.Code), Message: aws.ToString(failed.Message)}
			if err := b.classed(ctx, strings.TrimPrefix(aws.ToString(failed.Key), b.prefix), cause); !errors.Is(err, fault.ErrNotFound) {
				return err
			}
		}
	}
	return nil
}
