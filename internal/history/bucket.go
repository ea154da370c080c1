package history

import (
	"context"
	"io"
	"path"
)

// BucketScheme begins the address of a bucket.
const BucketScheme = "s3://"

// Bucket is a prefix in an object store, which holds the closed pieces of any number of proxies side by side.
// Names are relative to the prefix.
type Bucket interface {
	// Name is for messages.
	Name() string
	// List goes through the objects in the order of their names.
	List(ctx context.Context, each func(name string, bytes int64)) error
	// Get fails with fs.ErrNotExist for an object that has gone.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	Put(ctx context.Context, name string, data []byte) error
}

// bucketReaders hide the store's delay, which is most of the time that a piece takes.
const bucketReaders = 16

// bucketShelf also has the pieces under longer prefixes, so that one name can stand for several fleets.
type bucketShelf struct{ Bucket }

func openBucket(b Bucket) Source { return &remote{shelf: bucketShelf{b}, readers: bucketReaders} }

func (b bucketShelf) list(string) (pieces []Piece, err error) {
	err = b.List(context.Background(), func(name string, bytes int64) {
		if p, isPiece := parsePiece(path.Base(name), bytes); isPiece {
			p.Name = name
			pieces = append(pieces, p)
		}
	})
	return pieces, named(b.Name(), err)
}

func (b bucketShelf) open(p Piece) (io.ReadCloser, error) {
	object, err := b.Get(context.Background(), p.Name)
	return object, named(b.Name(), err)
}
