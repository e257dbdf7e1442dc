package secret

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unsafe"
)

const (
	gram = 4
	// maxAnchor is less than a line of wrapped base64, so an anchor is cut at
	// most once.
	maxAnchor = 56
)

// sieve tells cheaply that a text holds no credential.
//
// A spelling's anchor is its longest run of unreserved characters, which
// escaping leaves as it is. Half of the anchor survives even a line break or
// the end of a block. If the shortest half has n bytes, every half that occurs
// covers one of the four-byte grams taken each n-3 bytes, so only those are read.
type sieve struct {
	// stride is 0 if some anchor is too short to look for.
	stride int
	bits   [1 << 10]uint64
	halves map[uint32][]placed
}

// placed is half an anchor, and where a gram stands in it.
type placed struct {
	half   string
	offset int
}

func newSieve(spellings []string) *sieve {
	s := &sieve{stride: maxAnchor, halves: map[uint32][]placed{}}
	var halves []string
	for _, spelling := range spellings {
		if a := anchor(spelling); len(a) < 2*gram {
			halves = append(halves, a)
		} else {
			halves = append(halves, a[:len(a)/2], a[len(a)/2:])
		}
	}
	for _, half := range halves {
		s.stride = max(0, min(s.stride, len(half)-gram+1))
	}
	for _, half := range halves {
		for offset := range s.stride {
			g := gramAt(half, offset)
			s.bits[slot(g)/64] |= 1 << (slot(g) % 64)
			s.halves[g] = append(s.halves[g], placed{half, offset})
		}
	}
	return s
}

func anchor(spelling string) string {
	longest := ""
	for run := range strings.FieldsFuncSeq(spelling, func(r rune) bool { return !unreserved(r) }) {
		if len(run) > len(longest) {
			longest = run
		}
	}
	// The end, because credentials begin with well-known prefixes.
	return longest[max(0, len(longest)-maxAnchor):]
}

func gramAt(text string, i int) uint32 {
	g := text[i : i+gram]
	return uint32(g[0]) | uint32(g[1])<<8 | uint32(g[2])<<16 | uint32(g[3])<<24
}

func slot(g uint32) uint32 { return g * 2654435761 >> 16 }

func (s *sieve) catches(text string) bool {
	stride := s.stride
	if stride == 0 {
		return true
	}
	for i := 0; i+gram <= len(text); i += stride {
		g := gramAt(text, i)
		if s.bits[slot(g)/64]&(1<<(slot(g)%64)) == 0 {
			continue
		}
		for _, p := range s.halves[g] {
			if i >= p.offset && strings.HasPrefix(text[i-p.offset:], p.half) {
				return true
			}
		}
	}
	return overEscapedURL(text) || overEscapedJSON(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// overEscapedURL reports whether text percent-encodes an unreserved character.
func overEscapedURL(text string) bool {
	for {
		i := strings.IndexByte(text, '%')
		if i < 0 {
			return false
		}
		text = text[i+1:]
		if r, ok := hexAt(text, 0, 2); ok && unreserved(r) {
			return true
		}
	}
}

// overEscapedJSON reports whether raw spells an unreserved character or a slash
// as a \u escape.
func overEscapedJSON(raw []byte) bool {
	const ones = 0x0101010101010101
	for at := bytes.IndexByte(raw, '\\'); at >= 0 && at < len(raw); at += 8 {
		// JSON quoted in JSON is so thick with backslashes that bytes.Index is
		// slow, so this looks for \u at eight places at once.
		for rest := raw[at:]; len(rest) > 8; rest, at = rest[8:], at+8 {
			differs := binary.LittleEndian.Uint64(rest) ^ '\\'*ones | (binary.LittleEndian.Uint64(rest[1:]) ^ 'u'*ones)
			if (differs-ones)&^differs&(0x80*ones) != 0 {
				break
			}
		}
		for i := at; i < at+8 && i+6 <= len(raw); i++ {
			if raw[i] == '\\' && raw[i+1] == 'u' {
				if r, ok := hexAt(string(raw[i:i+6]), 2, 4); ok && (unreserved(r) || r == '/') {
					return true
				}
			}
		}
	}
	return false
}
