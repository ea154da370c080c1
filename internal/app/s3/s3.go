// Package s3 reaches a bucket in any S3 store, with AWS's usual credentials and settings. It is a package of its own so
// that only the commands link AWS's client.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"

	"github.com/tokwire/tokwire/internal/history"
)

const (
	answerLimit   = 5 * time.Second
	transferLimit = time.Minute
	// usualRegion is the one that stores without regions accept.
	usualRegion = "us-east-1"
)

type bucket struct {
	client       *s3.Client
	name, prefix string // the prefix is empty, or ends in a slash
}

// Open takes s3://bucket/prefix. It sends no request.
func Open(address string) (history.Bucket, error) {
	path, hasScheme := strings.CutPrefix(address, history.BucketScheme)
	name, prefix, _ := strings.Cut(path, "/")
	if !hasScheme || name == "" || strings.ContainsAny(name, "@:?") {
		return nil, errors.New("a bucket has the form s3://bucket/prefix, and its credentials and any endpoint go in AWS's variables")
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	transport := awshttp.NewBuildableClient().WithTimeout(transferLimit).WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = answerLimit
	})
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(transport), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("AWS's settings: %w", err)
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, usualRegion)
		if o.BaseEndpoint != nil {
			// Other stores seldom have a host name for each bucket, or take the newer checksums.
			o.UsePathStyle = true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	return &bucket{client, name, prefix}, nil
}

func (b *bucket) Name() string {
	return strings.TrimSuffix(history.BucketScheme+b.name+"/"+b.prefix, "/")
}

func (b *bucket) List(ctx context.Context, each func(name string, bytes int64)) error {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &b.prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			each(strings.TrimPrefix(aws.ToString(object.Key), b.prefix), aws.ToInt64(object.Size))
		}
	}
	return nil
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + name)})
	if _, isGone := errors.AsType[*types.NoSuchKey](err); isGone {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	return object.Body, nil
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: new(b.prefix + name), Body: bytes.NewReader(data)})
	return err
}
