// Package aside keeps long work, such as making the page, from holding up the streams.
//
// Go looks at sockets only when one of its processors has nothing to run, or every 10 ms. So while such work lasts,
// the process gets one more processor than the work can take, even on a single core. The kernel then switches to a
// stream as soon as its token comes. That processor is not kept, since on a single core it costs a tenth more CPU.
package aside

import (
	"net/http"
	"os"
	"runtime"
	"sync"
)

// mostCounted bounds the processors that are added. Any more jobs than these wait for a lock or for a client.
const mostCounted = 3

// Jobs counts the long work that is under way. The zero value is ready to use.
type Jobs struct {
	mu    sync.Mutex
	count int
	usual int // processors, or 0 while none has been added
}

// Do calls work.
func (j *Jobs) Do(work func()) {
	j.begin()
	defer j.end()
	work()
}

// Handler makes a job of each request.
func (j *Jobs) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		j.Do(func() { next.ServeHTTP(w, r) })
	})
}

func (j *Jobs) begin() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.count++
	needed := min(j.count, mostCounted) + 1
	if runtime.GOMAXPROCS(0) >= needed {
		return
	}
	before := runtime.GOMAXPROCS(needed)
	if j.usual == 0 {
		j.usual = before
	}
}

func (j *Jobs) end() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.count--
	if j.count > 0 || j.usual == 0 {
		return
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.SetDefaultGOMAXPROCS() // which goes on following a container's limit
	} else {
		runtime.GOMAXPROCS(j.usual)
	}
	j.usual = 0
}
