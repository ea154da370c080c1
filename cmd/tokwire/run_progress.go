package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

const (
	saveCursor    = "\x1b7"
	restoreCursor = "\x1b8"
	// makeRoom moves down and up again, which scrolls if the cursor is on the last line.
	makeRoom = "\x1bD\x1bM"
)

// progressLine holds the terminal's last line, and lets the rest scroll above it.
// The command can so keep the terminal itself, with its own colours and progress bars. Nil shows nothing.
type progressLine struct {
	terminal *os.File
	rows     int // at the last show
}

func newProgressLine(w io.Writer, wanted bool) *progressLine {
	// Without TERM it may be a Windows console that prints escapes as they are.
	if name := os.Getenv("TERM"); !wanted || name == "" || name == "dumb" || !writesToTerminal(w) {
		return nil
	}
	return &progressLine{terminal: w.(*os.File)}
}

func (p *progressLine) show(text string) {
	if p == nil {
		return
	}
	columns, rows, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || rows < 3 || columns < 2 {
		return
	}
	var room string
	if rows != p.rows {
		room = saveCursor + "\x1b[r" + restoreCursor + makeRoom
		if p.rows > 0 {
			room += "\x1b[J" // the line as it was drawn before the resize
		}
	}
	p.rows = rows
	// One write, so that the command's output cannot come in the middle.
	fmt.Fprintf(p.terminal, "%s%s\x1b[1;%dr\x1b[%d;1H\x1b[0m\x1b[2K\x1b[7m%s\x1b[0m%s",
		room, saveCursor, rows-1, rows, text[:min(len(text), columns-1)], restoreCursor)
}

func (p *progressLine) remove() {
	if p != nil && p.rows > 0 {
		fmt.Fprintf(p.terminal, "%s\x1b[r\x1b[%d;1H\x1b[2K%s", saveCursor, p.rows, restoreCursor)
	}
}
