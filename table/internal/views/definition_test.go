package views

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/internal/manifest"
)

func TestTheReleasedDefinitionIsReadAndWrittenUnchanged(t *testing.T) {
	const released = `{"format":1,"group_by":["shop","day"],"select":"count(*) as n","where":"amount = 1","names_at":7}`
	want := Definition{Format: 1, GroupBy: []string{"shop", "day"}, Select: "count(*) as n", Where: "amount = 1", NamesAt: 7}
	view := &manifest.Table{}
	view.View = &manifest.View{Definition: []byte(released)}
	if got, err := DefinitionOf(view); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("decoded %+v and %v, want %+v", got, err, want)
	}
	if got, err := json.Marshal(want); err != nil || string(got) != released {
		t.Errorf("encoded %s and %v, want %s", got, err, released)
	}
}
