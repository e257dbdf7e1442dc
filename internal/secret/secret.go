// Package secret removes credentials from text, in the spellings that a server
// is likely to echo them in: as they are, under layers of JSON, URL or HTML
// escapes, wrapped over lines, in hex, and anywhere inside base64.
//
// It guards against accidents. A server that holds a credential and sets out to
// disguise it always can.
package secret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/value"
)

// Mask stands where something was removed.
const Mask = "[redacted]"

// MinLength is the length of the shortest credential. A shorter value, such as
// "1" or "true", is in ordinary text too, where masking would give it away.
const MinLength = 6

// Set is a set of credentials. A nil or zero Set is empty.
type Set struct {
	spellings []string
	sieve     *sieve
}

// NewSet returns the set of those values that have at least MinLength bytes.
func NewSet(values ...string) *Set {
	var all []string
	for _, v := range values {
		if v = strings.TrimSpace(v); len(v) >= MinLength {
			all = append(all, spellings(v)...)
		}
	}
	if all == nil {
		return &Set{}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	return &Set{spellings: all, sieve: newSieve(all)}
}

// spellings returns the forms of v that undoing escapes does not lead back from.
func spellings(v string) []string {
	all := []string{v, strings.ReplaceAll(v, " ", "+"), hex.EncodeToString([]byte(v))}
	// What looks like an escape in v is undone along with the real ones.
	for plain, layer := v, 0; layer < maxLayers; layer++ {
		if plain, _ = unescape(plain); len(plain) >= MinLength {
			all = append(all, plain)
		}
	}
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for shift := range 3 {
			encoded := alphabet.EncodeToString(append(make([]byte, shift), v...))
			// The characters at each end also depend on v's neighbours.
			all = append(all, encoded[(shift*8+5)/6:(shift+len(v))*8/6])
		}
	}
	return all
}

// Suspect reports whether raw may hold a credential, even one cut in two, or has
// needless escapes. If not, a search of its bytes finds any word that it holds as
// JSON. This is far cheaper than parsing.
func (s *Set) Suspect(raw []byte) bool {
	if s == nil || s.sieve == nil {
		return overEscapedJSON(raw)
	}
	return s.sieve.catches(view(raw))
}

// view is raw as a string that must not be kept.
func view(raw []byte) string { return unsafe.String(unsafe.SliceData(raw), len(raw)) }

func (s *Set) suspect(text string) bool {
	return s != nil && s.sieve != nil && s.sieve.catches(text)
}

// String returns text with each credential masked.
func (s *Set) String(text string) string {
	if !s.suspect(text) {
		return text
	}
	return s.Parts([]string{text})[0]
}

// Parts masks the credentials in a text that comes in parts, such as one that
// begins in one part and ends in the next. It returns as many parts.
func (s *Set) Parts(parts []string) []string {
	whole := strings.Join(parts, "")
	if !s.suspect(whole) {
		return parts
	}
	found := merge(s.find(whole, maxLayers))
	if len(found) == 0 {
		return parts
	}
	masked := make([]string, len(parts))
	end := 0
	for i, part := range parts {
		var text strings.Builder
		at := end
		end += len(part)
		for len(found) > 0 && found[0].from < end && at < end {
			text.WriteString(whole[at:max(at, found[0].from)])
			text.WriteString(Mask)
			if at = min(found[0].to, end); at == found[0].to {
				found = found[1:]
			}
		}
		masked[i] = text.String() + whole[at:end]
	}
	return masked
}

// JSON masks the credentials in the keys, strings and numbers of a JSON text,
// which stays valid. If there are none, it returns raw itself.
func (s *Set) JSON(raw []byte) []byte {
	if !s.suspect(view(raw)) {
		return raw
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var masked []byte
	copied := 0
	for {
		from := int(dec.InputOffset())
		token, err := dec.ReadToken()
		switch {
		case errors.Is(err, io.EOF) && masked == nil:
			return raw
		case errors.Is(err, io.EOF):
			return append(masked, raw[copied:]...)
		case err != nil:
			return []byte(s.String(string(raw)))
		case token.Kind() != '"' && token.Kind() != '0':
			continue
		}
		text := token.String()
		if clean := s.String(text); clean != text {
			from += bytes.IndexAny(raw[from:], `"-0123456789`)
			masked = value.AppendString(append(masked, raw[copied:from]...), clean)
			copied = int(dec.InputOffset())
		}
	}
}

// span is the bytes text[from:to].
type span struct{ from, to int }

// find returns where the credentials are, under up to that many layers of escapes.
func (s *Set) find(text string, layers int) []span {
	var found []span
	for _, spelling := range s.spellings {
		for at := 0; ; {
			i := strings.Index(text[at:], spelling)
			if i < 0 {
				break
			}
			found = append(found, span{at + i, at + i + len(spelling)})
			at += i + len(spelling)
		}
	}
	if layers == 0 {
		return found
	}
	if plain, undone := unescape(text); len(undone) > 0 {
		for _, inner := range s.find(plain, layers-1) {
			found = append(found, span{undone.source(inner.from).from, undone.source(inner.to - 1).to})
		}
	}
	return found
}

// merge sorts spans and joins those that overlap.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	merged := spans[:0]
	for _, next := range spans {
		if last := len(merged) - 1; last >= 0 && next.from < merged[last].to {
			merged[last].to = max(merged[last].to, next.to)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}
