package findings

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/credential"
	"github.com/remit/remit/internal/findings/role"
	"github.com/remit/remit/internal/outline"
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	readVerbs  = wordSet(`analyze count describe download explain fetch find get inspect list lookup query read retrieve search show view`)
	writeVerbs = wordSet(`activate add append approve archive assign cancel close confirm create delete deploy destroy disable dismiss drop edit enable hold insert invite
		merge modify move new patch pay post publish push put refund reject remove rename reset restart retry revert revoke save send set
		stop submit transfer trigger truncate update upload upsert write`)
	// These are nouns as often as verbs, as in merge_request_list.
	alsoNouns    = wordSet(`archive close deploy hold merge new patch pay post push refund stop transfer trigger update upload`)
	selectorName = regexp.MustCompile(`(^| )(action|method|operation|op|mode|verb|command|subcommand)$`)
)

// verbOf says whether a name such as list_users or user_list_delete reads or writes.
func verbOf(name string) (reads, writes bool) {
	words := credential.Words(name)
	switch last := len(words) - 1; {
	case last < 0:
		return false, false
	case readVerbs[words[0]] && !slices.Contains(words, "or") && !slices.Contains(words, "and"):
		return true, false
	case surelyWrites(name), writeVerbs[words[last]]:
		return false, true
	}
	return slices.ContainsFunc(words, func(word string) bool { return readVerbs[word] }), false
}

// surelyWrites tells send_mail from refund_status.
func surelyWrites(name string) bool {
	words := credential.Words(name)
	return len(words) > 1 && words[0] == "update" || slices.ContainsFunc(words, func(word string) bool { return writeVerbs[word] && !alsoNouns[word] })
}

// operations returns the choices of a field that selects what the tool does.
func (t *tool) operations(f *field) (reads, writes []string) {
	if len(f.path) > 2 || !selectorName.MatchString(role.Spaced(f.name())) || t.required(f) {
		return nil, nil
	}
	choices := outline.Strings(f.choices())
	if choices == nil {
		choices = listedIn(f.description)
	}
	for _, choice := range choices {
		if read, write := verbOf(choice); read {
			reads = append(reads, choice)
		} else if write {
			writes = append(writes, choice)
		}
	}
	return reads, writes
}

func (r *Review) effects(t *tool) {
	carved := len(t.Set) > 0
	for _, f := range t.fields {
		reads, writes := t.operations(f)
		switch carved = carved || len(reads) > 0; {
		case len(reads) > 0 && len(writes) > 0:
			consequence := "one rule governs both"
			if !t.Writes() {
				consequence = "the writes pass as reads"
			}
			r.onField(mixedEffects, t, f, fmt.Sprintf("By %s, %s reads (%s) and writes (%s), so %s.", f, t.Name, series(reads), series(writes), consequence),
				fmt.Sprintf("Make an entry for the reads, with effect: read and %s, and one for each write that the agent needs.", t.narrowed(f, "{enum: ["+reads[0]+"]}")))
			return
		case len(writes) > 0 && !t.Writes():
			r.onTool(writeAsRead, t, fmt.Sprintf("%s has effect: read, but %s can be %s.", t.Name, f, series(writes)), removeRead, "effect")
			return
		}
	}
	if t.Writes() || carved {
		return
	}
	var hints struct{ ReadOnlyHint bool }
	if t.Own != nil {
		// A hint that cannot be read is no hint.
		_ = json.Unmarshal(t.Own.Extra["annotations"], &hints)
	}
	if reads, _ := verbOf(t.ownName); !reads && !hints.ReadOnlyHint && surelyWrites(t.ownName) {
		r.onTool(writeAsRead, t, fmt.Sprintf("%s has effect: read, but the name %s says that it writes.", t.Name, t.ownName), removeRead, "effect")
	}
}

const removeRead = "Remove effect: read. If it needs no person, say so with approval: never and a limit."

func (r *Review) write(t *tool) {
	if !t.Writes() {
		return
	}
	if len(t.Agents) > 1 {
		r.onTool(sharedWrite, t, fmt.Sprintf("The agents %s all have the write %s.", series(t.Agents), t.Name), "Keep it in one agent, and let the others hand off to that one.")
	}
	// The origin rule, or a condition on what the run has read, asks just when a hijack shows.
	if !t.unattended || len(t.Limits)+len(t.Origin) > 0 || t.wary {
		return
	}
	message := t.Name + " needs no approval and has no limit."
	if !t.When().Is(false).Always() {
		message = t.Name + " has no limit, so what would need approval can be split into calls that do not."
	}
	limit := "{max: N, per: user, window: 24h}"
	if i := slices.IndexFunc(t.fields, func(f *field) bool { return f.role == role.Amount && len(f.path) == 1 }); i >= 0 {
		limit = "{sum: " + t.fields[i].name() + ", " + limit[1:]
	}
	r.onTool(unlimitedWrite, t, message, "Add limits: ["+limit+"], with over: ask if a person may allow more.", "approval")
}
