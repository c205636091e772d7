//go:build cgo

package sql_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
)

// documented returns the blocks of SQL under a heading of the docs.
func documented(t *testing.T, heading string) (blocks []string) {
	page, err := os.ReadFile("../../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, rest := range strings.Split(section, "```sql\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, block)
	}
	return blocks
}

func TestTheRecipeComparesTwoJobsAtTheSamePoint(t *testing.T) {
	f := newFixture(t, `create table old_job (id int primary key, total int, updated timestamp); create table new_job like old_job`)
	write := func(name string, epoch int64, rows string) {
		stream, err := f.table(name).OpenStream(t.Context(), "job", table.StreamOptions{})
		f.must(err)
		for batch, err := range f.db.Query(t.Context(), "select id, total, timestamp '2024-03-01' + interval (?) hour as updated from (values "+rows+") v(id, total)", epoch) {
			f.must(err)
			_, err = stream.Write(t.Context(), batch, table.Checkpoint{Epoch: &epoch})
			f.must(err)
		}
	}
	write("old_job", 1, "(1, 10), (2, 20), (3, 30), (5, null)")
	write("new_job", 1, "(1, 10), (2, 21), (4, 40), (5, null)")
	write("old_job", 2, "(6, 60)")
	write("new_job", 2, "(6, 60)")
	write("old_job", 3, "(1, 11), (7, 70)") // it is ahead

	recipe := documented(t, "Checking a new job against the old")
	f.gives(recipe[0], "2,2,2")
	const differences = "new_job,2,21,2024-03-01T01:00:00 new_job,4,40,2024-03-01T01:00:00 old_job,2,20,2024-03-01T01:00:00 old_job,3,30,2024-03-01T01:00:00"
	f.gives(strings.NewReplacer("812", "2", "57", "2").Replace(recipe[1]), differences)
	f.gives(recipe[2], "2,20,21 3,30, 4,,40")
}

func TestTheDocumentedStatementsRun(t *testing.T) {
	f := newFixture(t, "")
	file := filepath.Join(t.TempDir(), "channels.csv")
	f.must(os.WriteFile(file, []byte("channel,since,closed\ndogs,2024-02-01,false\n"), 0o600))
	for _, heading := range []string{"Nested columns", "Creating tables", "Plain views", "Changing rows", "Transactions", "Reading the past", "Altering and dropping"} {
		blocks := documented(t, heading)
		if len(blocks) == 0 {
			t.Errorf("there is no SQL under %q", heading)
		}
		f.exec(strings.ReplaceAll(strings.Join(blocks, ""), "channels.csv", file))
	}
}
