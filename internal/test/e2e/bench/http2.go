//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// http2Client has one stream open at a time, as AWS's client has. It reads on its caller's goroutine, which
// net/http cannot, so that each token gets the time of its own read.
type http2Client struct {
	framer *http2.Framer
	out    bytes.Buffer
	stream uint32
	data   []byte // of the last frame, and not read yet
	ended  bool
}

func (c *client) openHTTP2() error {
	h := &http2Client{stream: math.MaxUint32} // so that the first is 1
	h.framer = http2.NewFramer(&h.out, c.r)
	h.framer.SetReuseFrames()
	h.out.WriteString(http2.ClientPreface)
	c.http2 = h
	const window = 1 << 30 // more than any trial sends
	return errors.Join(
		h.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window}),
		h.framer.WriteWindowUpdate(0, window),
		c.awaitSettings(),
	)
}

func (c *client) awaitSettings() error {
	if _, err := c.http2.out.WriteTo(c.conn); err != nil {
		return err
	}
	if _, err := c.http2.framer.ReadFrame(); err != nil { // a server's first frame is its settings
		return err
	}
	return c.http2.framer.WriteSettingsAck()
}

// fetchOverHTTP2 is fetch for a short request.
func (c *client) fetchOverHTTP2(req request, use func(io.Reader) error) error {
	h := c.http2
	h.stream += 2
	h.ended = false
	_, body, _ := bytes.Cut(req.head, []byte("\r\n\r\n"))
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":authority", c.subject.upstream}, {":path", chatPath},
		{"content-length", fmt.Sprint(len(body))}, {"x-request-id", req.id}, {"x-script", req.script.String()},
	} {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true}) // that keeps it out of the table
	}
	// These write to a buffer.
	_ = h.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: h.stream, BlockFragment: block.Bytes(), EndHeaders: true})
	_ = h.framer.WriteData(h.stream, true, body)
	c.subject.answered.Add(1)
	c.asked = now()
	if _, err := h.out.WriteTo(c.conn); err != nil {
		return err
	}
	return use(h)
}

// Read reads the body of the response.
func (h *http2Client) Read(p []byte) (int, error) {
	for len(h.data) == 0 {
		if h.ended {
			return 0, io.EOF
		}
		frame, err := h.framer.ReadFrame()
		if err != nil {
			return 0, err
		}
		switch frame := frame.(type) {
		case *http2.DataFrame:
			h.data = frame.Data()
			h.ended = frame.StreamEnded()
		case *http2.RSTStreamFrame, *http2.GoAwayFrame:
			return 0, fmt.Errorf("the stream was ended by %v", frame.Header().Type)
		}
	}
	n := copy(p, h.data)
	h.data = h.data[n:]
	return n, nil
}
