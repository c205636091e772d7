package main

import (
	"os"
	"testing"

	"github.com/tarnlake/tarn/table"
)

func TestTheUsersOfAFormat2LakeKeepTheirPasswords(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format2/shipped")); err != nil {
		t.Fatal(err)
	}
	lake, err := table.Open(dir, table.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	users, err := lake.Users(t.Context())
	if err != nil || len(users) != 2 {
		t.Fatalf("there are %d users, and the error %v", len(users), err)
	}
	for i, password := range []string{"reads", "writes"} {
		if u := users[i]; !u.Verifier.Matches(password) || u.Verifier.Matches("other") {
			t.Errorf("the password of %s is no longer %q alone", u.Name, password)
		}
	}
}
