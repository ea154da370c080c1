package accounting

import (
	"encoding/binary"
	"time"
)

// packFrom is the length at which a list's middle is packed.
const packFrom = 8

// packed is the middle of a list, which nothing reads while a stream runs. It takes two or three bytes for an entry,
// where the list takes 16.
//
// An entry starts with a varint: how many microseconds longer its gap is than the gap before, and then a bit for each of
// its two numbers. A number follows only if it is not 1.
type packed struct {
	bytes     []byte
	count     int
	last, gap time.Duration // of the last entry
}

// packable is an entry of such a list: a time in whole microseconds, and two numbers.
type packable[T any] interface {
	parts() (at time.Duration, numbers [2]int)
	fromParts(at time.Duration, numbers [2]int) T
}

func (a arrival) parts() (time.Duration, [2]int) { return a.at, [2]int{a.tokens, 1} }
func (o output) parts() (time.Duration, [2]int)  { return o.at, [2]int{int(o.size), int(o.events)} }

func (arrival) fromParts(at time.Duration, numbers [2]int) arrival { return arrival{at, numbers[0]} }

func (output) fromParts(at time.Duration, numbers [2]int) output {
	return output{at, int32(numbers[0]), int32(numbers[1])}
}

// pack moves all but the first and the last entry of a long list to its middle.
func pack[T packable[T]](list []T, middle *packed) []T {
	if len(list) < packFrom {
		return list
	}
	first, last := list[0], list[len(list)-1]
	for _, entry := range list[1 : len(list)-1] {
		middle.add(entry.parts())
	}
	if cap(list) > packFrom {
		list = make([]T, 0, packFrom)
	}
	return append(list[:0], first, last)
}

func (p *packed) add(at time.Duration, numbers [2]int) {
	gap := at - p.last
	head := (gap - p.gap).Microseconds() << len(numbers)
	for i, n := range numbers {
		if n != 1 {
			head |= 1 << i
		}
	}
	p.bytes = binary.AppendVarint(p.bytes, head)
	for _, n := range numbers {
		if n != 1 {
			p.bytes = binary.AppendVarint(p.bytes, int64(n))
		}
	}
	p.count++
	p.last, p.gap = at, gap
}

// unpack returns the whole list, and empties its middle.
func unpack[T packable[T]](list []T, middle *packed) []T {
	if middle.count == 0 {
		return list
	}
	rest := middle.bytes
	next := func() int64 {
		value, size := binary.Varint(rest)
		rest = rest[size:]
		return value
	}
	whole := append(make([]T, 0, len(list)+middle.count+1), list[0])
	var at, gap time.Duration
	for len(rest) > 0 {
		head := next()
		numbers := [2]int{1, 1}
		for i := range numbers {
			if head&(1<<i) != 0 {
				numbers[i] = int(next())
			}
		}
		gap += time.Duration(head>>len(numbers)) * time.Microsecond
		at += gap
		whole = append(whole, list[0].fromParts(at, numbers))
	}
	*middle = packed{}
	return append(whole, list[1:]...)
}
