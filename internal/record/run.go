package record

import (
	"strconv"
	"time"

	"github.com/remit/remit/internal/tally"
	"github.com/remit/remit/store"
)

// The kinds that make up runs.
var (
	Runs          = NewKind[Run]("run")
	Conversations = NewKind[Conversation]("conversation")
	Counters      = NewKind[Counter]("counter")
	Doubts        = NewKind[Doubt]("doubt")
)

// Run is one request by one user. While it goes on, what changes is kept in its
// Conversation, so that a call rewrites one record.
type Run struct {
	ID           string    `json:"id"`
	Conversation string    `json:"conversation"`
	Agent        string    `json:"agent"`
	User         string    `json:"user"`
	Claims       Claims    `json:"claims,omitempty"`
	Login        string    `json:"login,omitempty"`
	Request      string    `json:"request,omitempty"`
	Standing     bool      `json:"standing,omitzero"`
	Started      time.Time `json:"started"`
	// Tainted says that its conversation was tainted when it began.
	Tainted bool `json:"tainted,omitzero"`

	// Stop and Spend are set when it ends.
	Stop  string  `json:"stop,omitempty"`
	Spend []Spend `json:"spend,omitempty"`
}

// Claims is what the login said of a user, as JSON values.
type Claims = map[string]any

// The values of a run's Index.State.
const (
	Open  = "open"
	Ended = "ended"
)

// Index implements store.Record.
func (r *Run) Index() store.Index {
	index := store.Index{State: Open, Owner: r.User, At: r.Started}
	if r.Stop != "" {
		index.State = Ended
	}
	return index
}

// Spend is what one agent has used in a run.
type Spend struct {
	Agent  string `json:"agent"`
	Calls  int    `json:"calls,omitzero"`
	Turns  int    `json:"turns,omitzero"`
	Tokens int    `json:"tokens,omitzero"`
	Micros int64  `json:"micros,omitzero"`
}

// Conversation is a chain of runs, of which only the last goes on. Its key is
// the lock on everything that belongs to it: runs, requests, doubts, counters
// per run, and what the origin rule remembers.
type Conversation struct {
	ID string `json:"id"`
	// Round counts how often a standing run has started afresh under its id.
	Round int `json:"round,omitzero"`

	// Run is the last run, and Stop why it ended, if it has.
	Run   string  `json:"run"`
	Stop  string  `json:"stop,omitempty"`
	Spend []Spend `json:"spend,omitempty"`
	// Recent holds a standing run's calls.
	Recent tally.Tally `json:"recent,omitempty"`
	// Clock is the time, in microseconds, up to which Spend is accounted.
	// Waiting says that the run has done nothing since but wait for a person.
	Clock   int64 `json:"clock"`
	Waiting bool  `json:"waiting,omitzero"`

	Tainted bool     `json:"tainted,omitzero"`
	Labels  []string `json:"labels,omitempty"`

	// Unsettled lists the requests that wait for an answer, or to run, or are running.
	Unsettled []Ref `json:"unsettled,omitempty"`
	// Flights lists the writes that were sent and have not come back.
	Flights []Flight `json:"flights,omitempty"`
	// Asked and Doubted spare most calls the search for a Slot or a Doubt.
	Asked   bool `json:"asked,omitzero"`
	Doubted bool `json:"doubted,omitzero"`
}

// Index implements store.Record.
func (*Conversation) Index() store.Index { return store.Index{} }

// Scope is the prefix of the ids of records that belong to the conversation.
func (c *Conversation) Scope() string {
	if c.Round == 0 {
		return c.ID
	}
	return c.ID + "." + strconv.Itoa(c.Round)
}

// Flight is a write under way. Write is the same for identical writes.
type Flight struct {
	Call  string `json:"call"`
	Write string `json:"write"`
	Sent  int64  `json:"sent"`
}

// Doubt marks a write whose outcome is unknown.
type Doubt struct {
	Owned
}

// Counter is the total behind one or more limits.
type Counter struct {
	// Owned is set for a limit per run.
	Owned
	Tally tally.Tally `json:"tally"`
}

// Index implements store.Record. Until is rounded up, so that the index seldom changes.
func (c *Counter) Index() store.Index {
	until := c.Tally.Until()
	if !until.IsZero() {
		until = until.Truncate(24 * time.Hour).Add(24 * time.Hour)
	}
	return store.Index{Owner: c.Owned.Index().Owner, Until: until}
}
