package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	leastPart   = 32 << 20 // bytes; an object of no more goes up in one request
	mostParts   = 10000    // S3's limit
	partsAtOnce = 4
)

// digest lets the store refuse an upload that was damaged on its way. It leaves the body at its start.
func (b *bucket) digest(name string, body *io.SectionReader) (*string, error) {
	sum := md5.New()
	if _, err := io.CopyN(sum, io.NewSectionReader(body, 0, body.Size()), body.Size()); err != nil {
		return nil, fmt.Errorf("reading what is to be %s/%s: %w", b.URL(), name, err)
	}
	return aws.String(base64.StdEncoding.EncodeToString(sum.Sum(nil))), nil
}

func (b *bucket) put(ctx context.Context, name string, body *io.SectionReader, ifNoneMatch *string) error {
	digest, err := b.digest(name, body)
	if err != nil {
		return err
	}
	_, err = b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: b.key(name), Body: body, ContentMD5: digest, IfNoneMatch: ifNoneMatch})
	return b.classed(ctx, name, err)
}

// Put holds none of the content in memory, so its parts can be large, and its requests few.
func (b *bucket) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	partSize := max(leastPart, size/mostParts+1)
	part := func(offset int64) *io.SectionReader {
		return io.NewSectionReader(content, offset, min(partSize, size-offset))
	}
	if size <= partSize {
		return b.put(ctx, name, part(0), nil)
	}

	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: b.key(name)})
	if err != nil {
		return b.classed(ctx, name, err)
	}
	parts := make([]types.CompletedPart, (size+partSize-1)/partSize)
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for i := range parts {
		group.Go(func() error {
			if err := sending.Err(); err != nil {
				return err
			}
			body := part(int64(i) * partSize)
			digest, err := b.digest(name, body)
			if err != nil {
				return err
			}
			number := aws.Int32(int32(i + 1))
			sent, err := b.client.UploadPart(sending, &s3.UploadPartInput{
				Bucket: &b.name, Key: b.key(name), UploadId: upload.UploadId, PartNumber: number, Body: body, ContentMD5: digest,
			})
			if err == nil {
				parts[i] = types.CompletedPart{PartNumber: number, ETag: sent.ETag}
			}
			return b.classed(sending, name, err)
		})
	}
	if err = group.Wait(); err == nil {
		_, err = b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &b.name, Key: b.key(name), UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
		err = b.classed(ctx, name, err)
	}
	if err != nil {
		// Parts are paid for until they are given up. If this fails too, they are left to the bucket's lifecycle rule.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: b.key(name), UploadId: upload.UploadId})
	}
	return err
}
