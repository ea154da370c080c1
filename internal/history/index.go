package history

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
)

const (
	// indexFolder holds only what can be worked out again from the pieces, so it is no stored format.
	indexFolder   = "index"
	scratchSuffix = ".unfinished"
	idsKind       = "ids"
)

// indexName tells our files from any that a user has in a folder of that name.
var indexName = regexp.MustCompile(`^(\d+-[0-9a-f]{12}\.[a-z]+|\d+\.unfinished)$`)

func (f *folder) indexPath(p Piece, kind string) string {
	return filepath.Join(f.dir, indexFolder, p.id+"."+kind)
}

// index is nil if the piece has no sound index of this kind.
func (f *folder) index(p Piece, kind string) []byte {
	f.pause()
	file, err := os.ReadFile(f.indexPath(p, kind))
	if err != nil || len(file) < crc32.Size {
		return nil
	}
	data := file[crc32.Size:]
	if binary.LittleEndian.Uint32(file) != crc32.ChecksumIEEE(data) {
		return nil
	}
	return data
}

// keepIndex writes only inside a proxy. A reader may be another user, whose files the proxy could not read or remove.
func (f *folder) keepIndex(p Piece, kind string, data []byte) {
	if f.giveWay == nil {
		return
	}
	file := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
	_ = f.writeWhole(f.indexPath(p, kind), append(file, data...), false) // It is then worked out again.
}

// Index returns what KeepIndex was given for a closed piece, or nil. The kind is a word in small letters.
func (a *Archive) Index(p Piece, kind string) []byte { return a.folder.index(p, kind) }

// KeepIndex stores something that was worked out from a closed piece. It goes with the piece.
func (a *Archive) KeepIndex(p Piece, kind string, data []byte) { a.folder.keepIndex(p, kind, data) }

// The index of ids has four bytes of hash for each. A chance match only costs the reading of a piece.
func appendIDHashes(hashes []byte, ids ...string) []byte {
	for _, id := range ids {
		hashes = binary.LittleEndian.AppendUint32(hashes, crc32.ChecksumIEEE([]byte(id)))
	}
	return hashes
}

func (f *folder) mayHave(p Piece, id string) bool {
	hashes := f.index(p, idsKind)
	if hashes == nil {
		fetched, err := fetch(f, p)
		if err != nil {
			return true // so that the reader meets the failure
		}
		for line := range fetched.lines(f.pause) {
			hashes = appendIDHashes(hashes, idsOf(line)...)
		}
		f.keepIndex(p, idsKind, hashes)
	}
	return bytes.Contains(hashes, appendIDHashes(nil, id))
}
