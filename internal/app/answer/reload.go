package answer

import (
	"net/http"
	"sync"
	"time"
)

// freshFor spares the sources a second reading when the page has only just been read.
const freshFor = 10 * time.Second

// reloading is the page of sources that grow. It reads them again when a browser loads it, and not for the questions
// that the page then asks, whose answers must fit what it shows.
type reloading struct {
	load func() (http.Handler, error)

	mu       sync.Mutex
	page     http.Handler
	err      error
	loadedAt time.Time
}

func (r *reloading) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	isLoad := req.URL.Path == "/" && !req.URL.Query().Has("ask")
	page, err := r.current(isLoad)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	page.ServeHTTP(w, req)
}

func (r *reloading) current(mayReload bool) (http.Handler, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if mayReload && (r.err != nil || time.Since(r.loadedAt) > freshFor) {
		r.page = nil // so that two readings are not in memory at once
		r.page, r.err = r.load()
		r.loadedAt = time.Now()
	}
	return r.page, r.err
}
