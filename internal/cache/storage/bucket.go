package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const envEndpoint, envRegion = "AWS_ENDPOINT_URL", "AWS_REGION"

// bucket has an object for each record and each blob.
type bucket struct {
	client               minio.Core
	name, records, blobs string
}

func openBucket(name, prefix string) (*bucket, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv(envEndpoint), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, fmt.Errorf("%s must be an address such as https://s3.example.com", envEndpoint)
	}
	provider, err := namedCredential()
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Secure: endpoint.Scheme != "http", Region: os.Getenv(envRegion), MaxRetries: 2,
		Creds: credentials.New(provider),
	})
	return &bucket{
		client: minio.Core{Client: client}, name: name,
		records: path.Join(prefix, "records") + "/", blobs: path.Join(prefix, "blobs") + "/",
	}, err
}

// namedCredential never falls back to the node's role at the metadata service. Any job on the node could take that role
// too, and write what other repositories read.
func namedCredential() (credentials.Provider, error) {
	switch {
	case os.Getenv("AWS_ACCESS_KEY_ID") != "" && os.Getenv("AWS_SECRET_ACCESS_KEY") != "":
		return &credentials.EnvAWS{}, nil
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "", os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return &credentials.IAM{}, nil
	default:
		return nil, errors.New("a bucket needs a credential: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the " +
			"chart's cache.env, or name an account with a workload identity in cache.serviceAccountName")
	}
}

func (*bucket) Close() error { return nil }

func (b *bucket) Write(ctx context.Context, record string, data []byte) error {
	return b.put(ctx, b.records+record, bytes.NewReader(data), int64(len(data)))
}

func (b *bucket) Read(ctx context.Context, record string) ([]byte, error) {
	content, err := b.get(ctx, b.records+record, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// Touch writes each record again, since some services keep the time of an object that is copied onto itself.
func (b *bucket) Touch(ctx context.Context, records []string) (failures error) {
	for _, record := range records {
		data, err := b.Read(ctx, record)
		if err == nil {
			err = b.Write(ctx, record, data)
		}
		failures = errors.Join(failures, ignoreAbsence(err))
	}
	return failures
}

func (b *bucket) Erase(ctx context.Context, record string) error {
	return b.client.RemoveObject(ctx, b.name, b.records+record, minio.RemoveObjectOptions{})
}

func (b *bucket) Scan(ctx context.Context, prefix string, visit func([]byte, time.Time)) error {
	return b.each(ctx, b.records+prefix, func(object minio.ObjectInfo) {
		visit([]byte(strings.TrimPrefix(object.Key, b.records)), object.LastModified)
	})
}

func (b *bucket) Put(ctx context.Context, folder, name string, content io.Reader, size int64) error {
	return b.put(ctx, b.blobs+folder+"/"+name, content, size)
}

func (b *bucket) Open(ctx context.Context, folder, name string, offset int64) (io.ReadCloser, error) {
	return b.get(ctx, b.blobs+folder+"/"+name, offset)
}

func (b *bucket) List(ctx context.Context, folder string) (blobs []Blob, err error) {
	err = b.each(ctx, b.blobs+folder+"/", func(object minio.ObjectInfo) {
		blobs = append(blobs, Blob{path.Base(object.Key), object.Size})
	})
	return blobs, err
}

func (b *bucket) Remove(ctx context.Context, folder, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.blobs+folder+"/"+name, minio.RemoveObjectOptions{})
}

// RemoveFolder takes one object at a time, since not every service can delete many in one request.
func (b *bucket) RemoveFolder(ctx context.Context, folder string) error {
	blobs, err := b.List(ctx, folder)
	for i := 0; i < len(blobs) && err == nil; i++ {
		err = b.Remove(ctx, folder, blobs[i].Name)
	}
	return err
}

// put sends one request. An upload in several parts would hold each part in memory.
func (b *bucket) put(ctx context.Context, key string, content io.Reader, size int64) error {
	_, err := b.client.Client.PutObject(ctx, b.name, key, content, size, minio.PutObjectOptions{DisableMultipart: true})
	return err
}

func (b *bucket) get(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	content, _, _, err := b.client.GetObject(ctx, b.name, key, options)
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	}
	return content, err
}

func (b *bucket) each(ctx context.Context, prefix string, visit func(minio.ObjectInfo)) error {
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return object.Err
		}
		visit(object)
	}
	return ctx.Err() // The list ends without an error when the context does.
}
