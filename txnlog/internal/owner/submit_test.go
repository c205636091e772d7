package owner

import (
	"context"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// A load that converts a column and has rejects submits its conversion, with no transaction.
func TestASubmittedConversionDoesNotWaitForItsOwnHold(t *testing.T) {
	o := newOwner(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	columns, err := schema.Define(schema.Definition{Columns: []schema.Column{{Name: "n", Type: schema.Of(schema.Int64)}}})
	ok(t, err)
	made, err := Create.Answer(ctx, o, wire.Header{}, CreateRequest{Spec: &manifest.Table{
		Name: "t", Index: manifest.NoIndex, Buckets: 1, Schemas: []*schema.Schema{columns}, Settings: schema.DefaultSettings(),
	}})
	ok(t, err)
	held, mine := o.listed(made.ID), &manifest.Transaction{ID: manifest.FileID{N: 1}, Hold: time.Second}
	endless := &hold{transaction: mine.ID}
	endless.ended, endless.end = context.WithCancel(t.Context())
	held.hold = endless

	overtaken := manifest.Write{Conversion: &manifest.Conversion{Began: -1, Hold: mine}}
	answer, err := Submit.Answer(ctx, o, wire.Header{}, SubmitRequest{manifest.LakeWrite{
		Writes: []manifest.TableWrite{{Subject: manifest.Subject{ID: made.ID, Name: "t"}, Write: overtaken}},
	}})
	ok(t, err)
	if !answer.Outcomes[0].Stale {
		t.Errorf("the outcome is %+v, and not stale", answer.Outcomes[0])
	}
}
