package table_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func int64Field(name string) arrow.Field {
	return arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64}
}

func TestAlterationsAreOneCommitAndEarlierCommitsKeepTheirColumns(t *testing.T) {
	w, ctx := tabletest.New(t, "id int32, a string, b string", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,a,b 1,x,y")
	commit, err := w.Alter(ctx,
		table.DropColumn("a"), table.RenameColumn("b", "c"), table.AddColumn(int64Field("a"), ""), table.WidenColumn(int64Field("id")))
	w.OK(err)
	w.Equal(commit, 2)
	w.Put("id,a 5000000000,7")
	for range 2 {
		w.HasRows("1,y, 5000000000,,7")
		w.Gives(w.Scan(ctx, table.Query{At: table.AtCommit(1), Where: "a = 'x'"}), "1,x,y")
		w.OK(w.Compact(ctx, table.CompactOptions{}))
	}
}

func TestARefusedAlterationUndoesThoseBeforeIt(t *testing.T) {
	w := tabletest.New(t, "id int64, ts int64, s string, n int64", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
	w.Put("id,ts,s,n 1,1,x,2")
	for reason, refused := range map[string]table.Alteration{
		"key":      table.DropColumn("id"),
		"order":    table.DropColumn("ts"),
		"already":  table.RenameColumn("s", "ts"),
		"reserved": table.AddColumn(int64Field("_op"), ""),
		"string":   table.WidenColumn(int64Field("s")),
		"duration": table.Set("retain", "long"),
		"unknown":  {},
	} {
		w.Fails(tabletest.ErrorOf(w.Alter(t.Context(), table.DropColumn("n"), table.Set("retain", "5m"), refused)), table.ErrInvalid, reason)
	}
	w.HasRows("1,1,x,2")
	spec, err := w.Spec(t.Context())
	w.OK(err)
	w.Equal([]any{spec.Settings["retain"], w.Described().Commit}, "[1h 1]")
}

func TestSettingsTakeNoCommitAndFollowTheirColumns(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, a string, b string", tabletest.KeyedBy("id")), t.Context()
	commit, err := w.Alter(ctx, table.Set("bloom", "a,b"))
	w.OK(err)
	w.Equal(commit, 0)
	w.OK(tabletest.ErrorOf(w.Alter(ctx, table.DropColumn("a"), table.RenameColumn("b", "c"))))
	spec, err := w.Spec(ctx)
	w.OK(err)
	w.Equal(spec.Settings["bloom"], "c")
}
