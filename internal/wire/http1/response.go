package http1

import (
	"bytes"
	"strconv"
)

// MaxResponseHead is the size of the largest response head that is read.
const MaxResponseHead = 256 << 10

// Response is a response's head.
type Response struct {
	Head
	Status int
	// Line is the status line from the code on.
	Line   []byte
	HTTP11 bool
}

// Parse reads a whole head.
func (r *Response) Parse(head []byte) error {
	line, fields := cutLine(bytes.TrimLeft(head, "\r\n"))
	version, rest, _ := bytes.Cut(line, []byte(" "))
	code, _, _ := bytes.Cut(rest, []byte(" "))
	isHTTP1 := len(version) == len("HTTP/1.1") && bytes.HasPrefix(version, []byte("HTTP/1."))
	if !isHTTP1 || len(code) != len("200") || bytes.IndexByte(line, '\r') >= 0 {
		return ErrSyntax
	}
	status, err := strconv.Atoi(string(code))
	if err != nil || status < 100 {
		return ErrSyntax
	}
	r.Status = status
	r.Line = rest
	r.HTTP11 = string(version) != "HTTP/1.0"
	return r.Head.Parse(fields)
}

// BodyLength returns the framing of the body that follows, in answer to a request with this method.
func (r *Response) BodyLength(method string) int64 {
	const noContent, notModified = 204, 304
	if method == "HEAD" || r.Status == noContent || r.Status == notModified {
		return 0
	}
	return r.Length
}
