package history

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// sentKind is the index that names the bucket which has a piece. If it is lost, the piece is sent again under the same name.
	sentKind = "sent"
	// After a failure the pause doubles from the first of these to the second.
	firstUploadPause, longestUploadPause = time.Second, 15 * time.Second
)

// Upload copies the closed pieces of a writer to a bucket, in the background. The folder is its queue, so a store that is
// down delays nothing, and whatever the folder still holds is sent later, after a restart too.
//
// In the bucket, the PROXY of a piece's name begins with the instance of its records.
type Upload struct {
	bucket  Bucket
	failed  func(error)
	wake    chan struct{}
	cancel  context.CancelFunc
	stopped chan struct{}

	archive *Archive
	folder  *folder
	sent    map[string]bool // by id; it spares reading the index, and stands in where that cannot be written
}

// NewUpload sends nothing until Start. It calls failed when sending starts to fail.
func NewUpload(bucket Bucket, failed func(error)) *Upload {
	return &Upload{bucket: bucket, failed: failed, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
}

// Closed is for the WriterOptions of the same name.
func (u *Upload) Closed(Piece) {
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

// Start begins with what earlier runs left unsent.
func (u *Upload) Start(w *Writer) {
	u.folder = w.folder
	u.archive = &Archive{shelf: w.folder}
	var ctx context.Context
	ctx, u.cancel = context.WithCancel(context.Background())
	go u.run(ctx)
}

func (u *Upload) run(ctx context.Context) {
	defer close(u.stopped)
	var pause time.Duration
	for ctx.Err() == nil {
		err := u.sendAll(ctx)
		if err == nil || ctx.Err() != nil {
			pause = 0
			select {
			case <-u.wake:
			case <-ctx.Done():
			}
			continue
		}
		if pause == 0 {
			u.failed(err)
		}
		pause = min(max(2*pause, firstUploadPause), longestUploadPause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// Close sends what is left. It belongs after the writer's Close, which closes the open piece.
func (u *Upload) Close(ctx context.Context) error {
	u.cancel()
	select {
	case <-u.stopped:
		return u.sendAll(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendAll takes the oldest first, since the folder's limits do too.
func (u *Upload) sendAll(ctx context.Context) error {
	pieces, err := u.folder.list("")
	if err != nil {
		return err
	}
	before := u.sent
	u.sent = map[string]bool{}
	for _, p := range pieces {
		u.sent[p.id] = !p.IsOpen() && (before[p.id] || string(u.folder.index(p, sentKind)) == u.bucket.Name())
	}
	var unreadable error
	for _, p := range pieces {
		if p.IsOpen() || u.sent[p.id] {
			continue
		}
		_, file, err := u.archive.fetch(p)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				unreadable = err // It must not hold up the others.
			}
			continue
		}
		if err := u.bucket.Put(ctx, nameInBucket(p, file), file); err != nil {
			return err
		}
		u.sent[p.id] = true
		u.folder.keepIndex(p, sentKind, []byte(u.bucket.Name()))
	}
	return unreadable
}

// nameInBucket depends on the piece alone, so that one which is sent twice is stored once.
func nameInBucket(p Piece, file []byte) string {
	for text := range p.text(file) {
		line, _, _ := bytes.Cut(text, []byte{'\n'})
		if instance := gjson.GetBytes(line, "instance").Str; instance != "" {
			const longest = 64
			instance = regexp.MustCompile(`[^A-Za-z0-9.]+`).ReplaceAllString(instance, "-")
			p.Proxy = instance[:min(len(instance), longest)] + "." + p.Proxy
		}
		break
	}
	covered := Period{p.Covered.Since, p.Covered.Until.Add(-time.Second)} // closedName rounds the end up
	return p.closedName(covered, p.Records)
}
