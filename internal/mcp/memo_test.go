package mcp

import (
	"bytes"
	"testing"
)

func TestAMemoIsOnlyForTheBytesThatWereNoted(t *testing.T) {
	text, memo := []byte(`{"a":"secret"} `), new(Memo)
	Note(WithMemo(t.Context(), memo), text, Object{{Name: []byte("noted")}})
	for want, given := range map[string][][]byte{
		"noted": {text},
		"a":     {bytes.Replace(text, []byte("secret"), []byte("******"), 1), text[:len(text)-1]},
	} {
		for _, text := range given {
			if members, err := memo.ParseObject(text); err != nil || string(members[0].Name) != want {
				t.Errorf("%s: got %q, %v", text, members, err)
			}
		}
	}
}
