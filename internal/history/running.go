package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// Route is where the admin address offers the history: the list of pieces, and each piece under its name.
	Route = "/history/"
	// mostReaders are served at once. They share the proxy's CPU.
	mostReaders = 4
	// A source must begin each answer within answerLimit, and end it within fetchLimit.
	answerLimit = 5 * time.Second
	fetchLimit  = time.Minute
	maxListing  = 64 << 20
)

// listing is what one tokwire tells another of its history. Members may be added, never changed.
type listing struct {
	Pieces []listed `json:"pieces"` // in the order of their writing; never null
}

type listed struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// Handler serves the archive at Route. Pieces go out as they are stored, so the work of decoding them is the reader's.
func (a *Archive) Handler() http.Handler {
	readers := make(chan struct{}, mostReaders)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case readers <- struct{}{}:
			defer func() { <-readers }()
		case <-r.Context().Done():
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		var err error
		if name := strings.TrimPrefix(r.URL.Path, Route); name == "" {
			err = a.serveListing(w, r.URL.Query().Get("id"))
		} else {
			err = a.servePiece(w, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			http.NotFound(w, r)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func (a *Archive) serveListing(w http.ResponseWriter, id string) error {
	pieces, err := a.list(id)
	if err != nil {
		return err
	}
	all := listing{Pieces: []listed{}}
	for _, p := range pieces {
		all.Pieces = append(all.Pieces, listed{p.Name, p.bytes})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(all) // It fails only if the reader has left.
	return nil
}

func (a *Archive) servePiece(w http.ResponseWriter, name string) error {
	p, isPiece := listedPiece(name, 0)
	if !isPiece {
		return fs.ErrNotExist
	}
	file, err := a.open(p)
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	if _, err := io.Copy(w, file); err != nil {
		panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
	}
	return nil
}

// running is the shelf of another tokwire.
type running struct {
	base   *url.URL // its user and password are sent
	name   string   // without them
	client *http.Client
}

// resolver is net.Resolver's LookupNetIP.
type resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)

// openRunning has a source for each address of the host, as a headless Service has one for each pod.
func openRunning(address string, resolve resolver) ([]Source, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" {
		// The parser's own error would quote the password.
		return nil, errors.New("a source is not a URL: give the admin address of a tokwire, such as http://localhost:8411")
	}
	base.RawQuery = ""
	base.Fragment = ""
	public := *base
	public.User = nil
	machines := machinesOf(base.Hostname(), resolve)
	if len(machines) < 2 {
		return []Source{newRunning(base, public.String(), netip.Addr{})}, nil
	}
	var sources []Source
	for _, machine := range machines {
		sources = append(sources, newRunning(base, fmt.Sprintf("%s (%s)", &public, machine), machine))
	}
	return sources, nil
}

// machinesOf keeps to one family of addresses, since a machine may have one of each.
func machinesOf(host string, resolve resolver) []netip.Addr {
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	machines, _ := resolve(ctx, "ip", host) // The first request reports a name that has no address.
	for i := range machines {
		machines[i] = machines[i].Unmap()
	}
	if slices.ContainsFunc(machines, netip.Addr.Is4) {
		machines = slices.DeleteFunc(machines, netip.Addr.Is6)
	}
	slices.SortFunc(machines, netip.Addr.Compare)
	return slices.Compact(machines)
}

// newRunning connects only to the machine, if one is given. The Host header and the certificate still go by the URL.
func newRunning(base *url.URL, name string, machine netip.Addr) Source {
	dialer := &net.Dialer{Timeout: answerLimit}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, MaxIdleConnsPerHost: mostReaders,
		TLSHandshakeTimeout: answerLimit, ResponseHeaderTimeout: answerLimit, IdleConnTimeout: answerLimit,
	}
	if machine.IsValid() {
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(address) // the transport always gives one
			return dialer.DialContext(ctx, network, net.JoinHostPort(machine.String(), port))
		}
	}
	client := &http.Client{Transport: transport, Timeout: fetchLimit}
	return &remote{shelf: &running{base, name, client}, readers: mostReaders}
}

func (r *running) Name() string { return r.name }

func (r *running) list(id string) ([]Piece, error) {
	address := r.base.JoinPath(Route)
	if id != "" {
		address.RawQuery = url.Values{"id": {id}}.Encode()
	}
	notOurs := fmt.Errorf("%s offers no history: give the --web.listen-address of a tokwire, such as http://localhost:8411", r.name)
	body, err := r.get(address)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notOurs
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var all listing
	if json.NewDecoder(io.LimitReader(body, maxListing)).Decode(&all) != nil || all.Pieces == nil {
		return nil, notOurs
	}
	var pieces []Piece
	for _, one := range all.Pieces {
		if p, isPiece := listedPiece(one.Name, max(one.Bytes, 0)); isPiece {
			pieces = append(pieces, p)
		}
	}
	return pieces, nil
}

func (r *running) open(p Piece) (io.ReadCloser, error) { return r.get(r.base.JoinPath(Route, p.Name)) }

func (r *running) get(address *url.URL) (io.ReadCloser, error) {
	res, err := r.client.Get(address.String())
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s: %w", r.name, failure.Err)
	}
	if res.StatusCode == http.StatusOK {
		return res.Body, nil
	}
	_ = res.Body.Close()
	switch res.StatusCode {
	case http.StatusNotFound:
		return nil, fs.ErrNotExist
	case http.StatusUnauthorized:
		return nil, fmt.Errorf("%s needs a user and the right password, as in %s://USER:PASSWORD@%s", r.name, r.base.Scheme, r.base.Host)
	case http.StatusForbidden:
		return nil, fmt.Errorf("%s refuses that host name: use localhost, or give it to that tokwire as --web.external-url", r.name)
	}
	return nil, fmt.Errorf("%s answered %s", r.name, res.Status)
}
