package policy_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestALoggedLineBelongsToOneLayout(t *testing.T) {
	const text = "servers:\n  s: {url: 'https://example.com', headers: {Key: literal-key}}\ntools:\n  a: {from: s/a}\n"
	p, moved := parse(t, text), parse(t, "# A comment.\n"+text)
	if p.Edition() == moved.Edition() || !strings.HasPrefix(moved.Edition(), p.Hash()) {
		t.Errorf("editions %s and %s, of the hash %s", p.Edition(), moved.Edition(), p.Hash())
	}
	if tool, server := p.LineText(4), p.LineText(2); tool != "a: {from: s/a}" || server != "" {
		t.Errorf("lines %q and %q", tool, server)
	}
}

func TestALineThatMayHoldACredentialHasNoText(t *testing.T) {
	for _, section := range []string{
		`login: {corp: {issuer: "https://id.example", audience: a, client_id: c, client_secret: literal-key}}`,
		`notify: {queue: {type: webhook, url: "https://queue.example/literal-key", key: "${KEY}"}}`,
	} {
		if text := parse(t, "{"+section+", tools: {a: {}}}").LineText(1); text != "" {
			t.Errorf("the line is %s", text)
		}
	}
}

func TestLineTextOfAFileAsPeopleSaveIt(t *testing.T) {
	const text = "tools:\r  a: {}\r"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, wide} {
		if got := parse(t, saved).LineText(2); got != "a: {}" {
			t.Errorf("line 2 of %q is %q", saved, got)
		}
	}
}
