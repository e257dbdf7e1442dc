package result

import (
	"bytes"
	"strings"

	"github.com/remit/remit/internal/secret"
	"github.com/remit/remit/internal/value"
	"github.com/remit/remit/policy"
)

// decisionKey is the member of _meta that only the gate may write.
const decisionKey = "remit/decision"

// Shaper applies one tool's result rules. It is safe for concurrent use.
type Shaper struct {
	secrets            *secret.Set
	paths              []string
	maxItems, maxBytes int
}

// NewShaper returns a Shaper that also removes the secrets.
func NewShaper(rules policy.Result, secrets *secret.Set) *Shaper {
	s := &Shaper{secrets: secrets, maxItems: rules.MaxItems, maxBytes: rules.MaxBytes}
	for _, path := range rules.Redact {
		s.paths = append(s.paths, value.Fold(path))
	}
	return s
}

// Apply removes credentials, then redacts, then trims. In that order no cut can
// leave half of something that an earlier step would have recognised.
func (s *Shaper) Apply(o Output) Output {
	o.Text = s.secrets.String(o.Text)
	suspect := o.MCP != nil && s.secrets.Suspect(o.MCP)
	tooLong := s.maxBytes > 0 && len(o.Text)+len(o.MCP) > s.maxBytes
	if !suspect && !tooLong && s.paths == nil && s.maxItems == 0 && !mayForge(o.MCP) {
		return o
	}
	if suspect {
		o.MCP = s.secrets.JSON(o.MCP)
	}

	e := o.open()
	e.dropDecision()
	if suspect {
		nodes := e.textNodes()
		for i, text := range s.secrets.Parts(e.texts()) {
			nodes[i].text = text
		}
	}
	if s.paths != nil {
		e.redact(s.paths, o.IsError)
	}
	e.trim(s.maxItems, s.maxBytes)

	if o.MCP == nil {
		return Output{Text: strings.Join(e.texts(), "\n"), IsError: o.IsError}
	}
	return Output{MCP: e.root.append(make([]byte, 0, len(o.MCP))), IsError: o.IsError}
}

// mayForge reports whether raw may hold decisionKey, in any case, unless it is
// already suspect. It stops short of the s, which has a third case.
func mayForge(raw []byte) bool {
	for rest, found := raw, true; found; {
		if _, rest, found = bytes.Cut(rest, []byte("/")); len(rest) >= 4 && bytes.EqualFold(rest[:4], []byte("deci")) {
			return true
		}
	}
	return false
}

func (e envelope) dropDecision() {
	for _, member := range e.root.children {
		if value.Fold(member.name) == "_meta" {
			member.drop(decisionKey)
		}
	}
}
