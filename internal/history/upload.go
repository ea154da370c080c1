package history

import (
	"cmp"
	"context"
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
	folder  *folder
	bucket  Bucket
	cancel  context.CancelFunc
	stopped chan struct{}
	sent    map[string]bool // by id; it spares reading the index, and stands in where that cannot be written
}

// Upload begins with what earlier runs left unsent. It calls failed when sending starts to fail.
func (w *Writer) Upload(bucket Bucket, failed func(error)) *Upload {
	ctx, cancel := context.WithCancel(context.Background())
	u := &Upload{folder: w.folder, bucket: bucket, cancel: cancel, stopped: make(chan struct{})}
	go u.run(ctx, w.closed, failed)
	return u
}

func (u *Upload) run(ctx context.Context, closed <-chan struct{}, failed func(error)) {
	defer close(u.stopped)
	var pause time.Duration
	for ctx.Err() == nil {
		err := u.sendAll(ctx)
		if err == nil || ctx.Err() != nil {
			pause = 0
			select {
			case <-closed:
			case <-ctx.Done():
			}
			continue
		}
		if pause == 0 {
			failed(err)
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
		p, err := fetch(u.folder, p)
		if err != nil || p.Records == 0 {
			unreadable = cmp.Or(unreadable, err) // It must not hold up the others.
			continue
		}
		if err := u.bucket.Put(ctx, nameInBucket(p), p.file); err != nil {
			return err
		}
		u.sent[p.id] = true
		u.folder.keepIndex(p, sentKind, []byte(u.bucket.Name()))
	}
	return unreadable
}

// nameInBucket depends on the piece alone, so that one which is sent twice is stored once.
func nameInBucket(p Piece) string {
	const longest = 64
	for text := range p.text {
		if instance := gjson.GetBytes(text, "instance").Str; instance != "" { // that of the first line
			p.Proxy = inName(instance, longest) + "." + p.Proxy
		}
		break
	}
	return p.closedName()
}
