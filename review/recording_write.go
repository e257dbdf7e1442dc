package review

import (
	"bytes"
	"encoding/json"
	"maps"
	"time"
)

// MarshalJSON writes the recording in the form that ReadRecordings reads.
func (r Recording) MarshalJSON() ([]byte, error) {
	type call struct {
		Tool   string                     `json:"tool"`
		Args   json.RawMessage            `json:"args"`
		Result json.RawMessage            `json:"result"`
		Error  string                     `json:"error,omitempty"`
		Time   time.Time                  `json:"time,omitzero"`
		Agent  string                     `json:"agent,omitempty"`
		Facts  map[string]json.RawMessage `json:"facts,omitempty"`
	}
	run := struct {
		ID      json.RawMessage `json:"id"`
		Agent   string          `json:"agent,omitempty"`
		Request string          `json:"request"`
		User    map[string]any  `json:"user,omitempty"`
		Tainted bool            `json:"tainted,omitempty"`
		Calls   []call          `json:"calls"`
	}{r.ID, r.Agent, r.Request, map[string]any{}, r.Tainted, make([]call, len(r.Calls))}
	if r.User.ID != "" {
		maps.Copy(run.User, r.User.Claims)
		run.User["id"] = r.User.ID
	}
	for i, c := range r.Calls {
		if len(c.Args) == 0 {
			c.Args = json.RawMessage("{}")
		}
		run.Calls[i] = call{c.Tool, c.Args, c.Result, c.Error, c.Time, c.Agent, c.Facts}
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(run)
	return bytes.TrimSpace(line.Bytes()), err
}
